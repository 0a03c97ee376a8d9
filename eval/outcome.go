package eval

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"genie/eval/inputs"
	"genie/eval/nix"
	"genie/threads"
)

// outcome is what a thread keeps of an evaluation, to tell later whether a change mended a failure.
func (j *job) outcome(p plan, ev evidence, rep Report) threads.Outcome {
	question := p.Question
	question.Attr = strings.TrimPrefix(question.Attr, ".") // as the evaluation of every configuration spells it
	trees, stubs := chosenInputs(p)
	self := p.Source.Folder.Self
	return threads.Outcome{
		OK:           rep.OK,
		Inconclusive: !rep.OK && !blamesTheCode(ev, rep),
		Bisecting:    j.req.noFollowUp,
		Question:     digest(question, j.folder(p, rep), stubs, p.Tier, p.Limits, p.Timeout),
		Source:       j.sourceName(p),
		Commit:       cmp.Or(p.Source.Commit.ID, self.Rev, self.DirtyRev),
		Unedited:     len(p.Files) == 0 && cmp.Or(p.Source.Commit.ID, self.Rev) != "",
		Tree:         rep.NarHash,
		Inputs:       digest(trees, p.Features),
	}
}

// blamesTheCode is false for a failure that the asker would not have met, as for lack of a private input.
func blamesTheCode(ev evidence, rep Report) bool {
	lackedInput := len(rep.Unprepared) > 0 && rep.Unprepared[0].Needed && !rep.Unprepared[0].answered()
	return ev.failed() && !lackedInput && rep.Result.LimitHit != Egress && rep.Result.LimitHit != Unknown
}

// chosenInputs are those that differ from the lock file. A stub mends nothing, so it counts as part of the question.
func chosenInputs(p plan) (trees, stubs []string) {
	for _, pin := range p.Pins {
		if pin.isStub() {
			stubs = append(stubs, pin.Name)
		} else if !slices.Contains(p.Unchanged, pin.Name) {
			trees = append(trees, pin.Name+" "+pin.Tree.Hash.String())
		}
	}
	return sortedSet(trees), sortedSet(stubs)
}

// pastedSource names files that came from no repository. It is also the name that their checkout has by default.
const pastedSource = "pasted"

func (j *job) sourceName(p plan) string {
	switch s := j.source; {
	case s.isRepository():
		return s.Remote.Canonical()
	case s.Tarball != "":
		url, _, _ := strings.Cut(s.Tarball, "?") // the query may be a signature
		return url
	case s.Dir != "":
		return s.Dir
	case s.Worktree != "" && p.Source.Folder.Self.Git:
		checkout, _, _ := strings.Cut(path.Clean(s.Worktree), "/")
		return checkout
	}
	return pastedSource
}

// folder is where in its tree the source lies. A link may show a file, or a folder below the flake.
func (j *job) folder(p plan, rep Report) string {
	folder := cmp.Or(p.Source.Commit.Subdir, p.Source.Folder.Self.Subdir)
	if !p.Source.Commit.Linked || !p.Question.IsOfFlake() {
		return folder
	}
	j.holding.Lock()
	defer j.holding.Unlock()
	i := slices.IndexFunc(j.trees, func(t *inputs.Tree) bool { return t.Hash.String() == rep.NarHash })
	if i < 0 {
		return folder
	}
	flake, _ := placed{tree: j.trees[i], self: nix.Self{Subdir: folder}}.nearest(flakeFile)
	return flake.self.Subdir
}

// digest is long enough that nobody can word two questions to have the same.
func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return fmt.Sprintf("%x", sum[:16])
}
