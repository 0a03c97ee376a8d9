package mirrors

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"genie/internal/fault"
	"genie/internal/progress"
)

// toUpstream returns a run that can reach the repository and nothing else but
// the allowlist, and the URL by which git knows it there.
func (m *Mirror) toUpstream(ctx context.Context) (gitRun, string, error) {
	run := gitRun{what: "fetch " + m.remote.String()}
	progress.Sayf(ctx, "%s", run.what)
	target, rewritten, err := m.s.opts.Rewrite.apply(m.remote)
	if err != nil {
		return run, "", err
	}
	if target.Scheme == "file" {
		repo, ok := findLocal(target.Path, m.remote.foldsCase())
		if !ok {
			return run, "", fault.BadRequest.Errorf(
				"the repository %s was not found where mirrors.rewrite points; check its name", m.remote)
		}
		run.env = []string{"GIT_ALLOW_PROTOCOL=file"}
		run.mounts = repositoryMounts(repo)
		return run, (&url.URL{Scheme: "file", Path: repo}).String(), nil
	}
	session := m.s.opts.Egress.NewSession()
	if rewritten {
		if err := session.Exempt(target); err != nil {
			return run, "", fault.BadRequest.Errorf("mirrors.rewrite: %s: %w", target, err)
		}
	}
	run.session = session
	if target.Scheme == "git" {
		// This protocol knows no proxies, so the sandbox's one port leads straight to the daemon.
		run.serve = func(ctx context.Context, l net.Listener) { session.Forward(ctx, l, target) }
		run.env = []string{"GIT_ALLOW_PROTOCOL=git", "GIT_OVERRIDE_VIRTUAL_HOST=" + target.Host}
		return run, "git://" + m.s.opts.Sandbox.Reach(target.Host) + target.EscapedPath(), nil
	}
	run.serve = session.Serve
	run.mounts, run.env = m.s.opts.Sandbox.Certificates(m.s.opts.Egress.CABundle)
	return run, target.String(), nil
}

// noRepository includes a demand for a password, which is GitHub's answer for a name that it does not know.
var noRepository = regexp.MustCompile(
	`(?i)repository .*not found|could not read Username|not appear to be a git repo|not exported|error: 40[134]`)

// explain rewords git's complaint about a repository that is not there.
func (m *Mirror) explain(err error) error {
	if gitSaid(err, noRepository) {
		return fault.BadRequest.Errorf("the repository %s was not found, or is not public; check its name", m.remote)
	}
	return err
}

// advertised lists upstream's refs, as [readRefs] does a mirror's, with the commit behind each tag.
func (m *Mirror) advertised(ctx context.Context, options []string, patterns ...string) (map[string]string, error) {
	run, upstream, err := m.toUpstream(ctx)
	if err != nil {
		return nil, err
	}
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
		case plumbing.IsHash(value):
			refs[name] = value
		default:
			return nil, fmt.Errorf("%s does not use SHA-1 object names, which flakes need", m.remote)
		}
	}
	return refs, nil
}
