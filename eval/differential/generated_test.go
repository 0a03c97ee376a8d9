package differential_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"genie/internal/testbed"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first generated world")
	worlds    = flag.Uint64("worlds", 12, "how many worlds to generate")
)

func TestGeneratedWorlds(t *testing.T) {
	var asked, same atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d of %d questions had the same value", same.Load(), asked.Load())
		if asked.Load() >= 10 && same.Load() < asked.Load()/2 {
			t.Error("so the test shows little")
		}
	})
	for seed := *firstSeed; seed < *firstSeed+*worlds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			g := &generator{world: newWorld(t), Rand: rand.New(rand.NewPCG(seed, 0))}
			for _, q := range g.questions() {
				asked.Add(1)
				if g.compare(q) == sameValue {
					same.Add(1)
				}
			}
		})
	}
}

// questions fills the world, and asks about one flake as it is published, as it is on a disk, and with changes.
func (g *generator) questions() []question {
	root := g.project("root", 3)
	remote := withParameter(g.remote("root", root.files), "dir", root.subdir)
	local := g.local(root)
	questions := []question{{source: remote}, {source: local}}
	if len(root.inputs) > 0 {
		changed, input := question{source: pick(g, remote, local)}, pick(g, root.inputs...)
		// At or below a relative path, --update-input leaves out what nix flake update would give that input.
		if g.oneIn(2) || strings.Contains(input, relativeMark) {
			changed.overrides = map[string]string{input: g.replacement()}
		} else {
			changed.update = []string{input}
		}
		questions = append(questions, changed)
	}
	for _, move := range g.moves {
		move()
	}
	// What the worker has kept from one question must not show in the next.
	g.Shuffle(len(questions), func(i, j int) { questions[i], questions[j] = questions[j], questions[i] })
	return questions
}

// local puts a project on the disk, and returns a reference to it.
func (g *generator) local(p *project) string {
	if g.oneIn(6) {
		return filepath.Join(g.folder(p.files), p.subdir)
	}
	options := pick(g, nil, []string{"--recurse-submodules"}, []string{"--recurse-submodules"}, []string{"--depth=1"})
	checkout := g.publish("git.example.test/local", p.files).clone(options...)
	if slices.Contains(options, "--depth=1") {
		g.excuseBefore(26, shallowCheckout)
	}
	state := pick(g, "clean", "clean", "detached", "untracked", "edited", "staged", "intended", "deleted", "executable")
	g.t.Logf("the checkout, cloned with %q, is %s", options, state)
	stamp := filepath.Join(checkout.Dir, "stamp")
	testbed.Write(g.t, checkout.Dir, testbed.Files{"new/file": "new"})
	switch state {
	case "clean":
		testbed.Check(g.t, os.RemoveAll(filepath.Join(checkout.Dir, "new")))
	case "detached":
		checkout.Git("checkout", "-q", "--detach")
	case "edited":
		testbed.Write(g.t, checkout.Dir, testbed.Files{"stamp": pick(g, "edited", "-> probe")})
	case "staged":
		checkout.Git("add", "new")
	case "intended":
		checkout.Git("add", "--intent-to-add", "new")
	case "deleted":
		testbed.Check(g.t, os.Remove(stamp))
	case "executable":
		testbed.Check(g.t, os.Chmod(stamp, 0o755))
	}
	g.age(checkout.Dir)
	switch g.IntN(6) {
	case 0:
		return withParameter("git+file://"+checkout.Dir, "dir", p.subdir)
	case 1:
		return withParameter("git+file://"+checkout.Dir+"?submodules=1", "dir", p.subdir)
	}
	return filepath.Join(checkout.Dir, p.subdir)
}
