package mirrors

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"genie/internal/waiting"
	"genie/sandbox"
)

// advertised lists upstream's refs, as [readRefs] does a mirror's, with the commit behind each tag.
// The server sends all that it has, and git picks those that match the patterns.
func (m *Mirror) advertised(ctx context.Context, options []string, patterns ...string) (map[string]string, error) {
	run, upstream, err := m.toUpstream(ctx)
	if err != nil {
		return nil, err
	}
	run.wait = waiting.ToLookUp
	run.args = slices.Concat([]string{"ls-remote"}, options, []string{"--end-of-options", upstream}, patterns)
	out, err := m.s.gitOutput(ctx, run)
	if err != nil {
		return nil, m.explain(err)
	}
	refs := map[string]string{}
	for line := range strings.Lines(out) {
		value, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		branch, symbolic := strings.CutPrefix(value, "ref: ")
		switch {
		case symbolic:
			refs[name+symbolicSuffix] = branch
		case IsCommitID(value):
			refs[name] = value
		default:
			return nil, m.usesSHA256()
		}
	}
	return refs, nil
}

// lookUpScript asks the server for some refs alone, which git ls-remote cannot do. git fetch can, but prints no id
// until it has downloaded the commit. So it is told to want none of them, and the answer is read from its trace.
const lookUpScript = `export GIT_DIR=empty
git init -q --bare
GIT_TRACE_BARE=1 GIT_TRACE_PACKET=3 git fetch --quiet --no-tags --end-of-options "$@" '^*' 3>&1`

// lookUp is [Mirror.advertised] for a few whole names. It may return others that start with them.
func (m *Mirror) lookUp(ctx context.Context, names []string) (map[string]string, error) {
	run, upstream, err := m.toUpstream(ctx)
	if err != nil {
		return nil, err
	}
	trace := sandbox.Tail{Max: maxGitOutput}
	run.wait = waiting.ToLookUp
	run.stdout = &trace
	run.script = lookUpScript
	run.args = []string{upstream}
	var patterns []string
	for i, name := range names {
		// As a pattern, since a plain name that is missing is an error.
		run.args = append(run.args, fmt.Sprintf("%s*:refs/%d/x*", name, i))
		patterns = append(patterns, name, name+peeledSuffix)
	}
	if err := m.s.git(ctx, run); err != nil {
		return nil, m.explain(err)
	}
	packets := receivedPackets(trace.String())
	switch {
	case !slices.Contains(packets, "version 2"):
		// An older protocol cannot leave refs out.
		return m.advertised(ctx, nil, patterns...)
	case slices.Contains(packets, "object-format=sha256"):
		return nil, m.usesSHA256()
	default:
		return listedRefs(packets), nil
	}
}

// receivedPackets picks what the server said out of git's trace.
func receivedPackets(trace string) []string {
	var packets []string
	for line := range strings.Lines(trace) {
		side, packet, _ := strings.Cut(strings.TrimPrefix(line, "packet:"), "< ")
		if strings.TrimSpace(side) == "fetch" {
			packets = append(packets, unescapeTrace(strings.TrimSuffix(packet, "\n")))
		}
	}
	return packets
}

// listedRefs reads the packets of the form "id name [peeled:id]".
func listedRefs(packets []string) map[string]string {
	refs := map[string]string{}
	for _, packet := range packets {
		fields := strings.Split(packet, " ")
		if len(fields) < 2 || !IsCommitID(fields[0]) {
			continue
		}
		name := fields[1]
		refs[name] = fields[0]
		for _, attribute := range fields[2:] {
			if id, ok := strings.CutPrefix(attribute, "peeled:"); ok && IsCommitID(id) {
				refs[name+peeledSuffix] = id
			}
		}
	}
	return refs
}

// escapedByte is a byte above 127 in a trace: in octal, with its sign extended where C's char has one.
var escapedByte = regexp.MustCompile(`\\(37777777[67]|[23])[0-7]{2}`)

// unescapeTrace restores a name that is not ASCII. No ref has a backslash of its own.
func unescapeTrace(packet string) string {
	return escapedByte.ReplaceAllStringFunc(packet, func(escape string) string {
		n, _ := strconv.ParseUint(escape[1:], 8, 32) // the pattern has checked it
		return string([]byte{byte(n & 0xff)})
	})
}
