package differential_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"genie/sandbox"
)

var (
	// runner is shared, so that what nix and git need mounted is found once.
	runner *sandbox.Runner
	// nixMinor is the 34 of Nix 2.34.
	nixMinor int
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	version, err := exec.Command("nix", "--version").Output() //nolint:noctx // no test has started
	if err != nil {
		return err
	}
	if _, err := fmt.Sscanf(string(version), "nix (Nix) 2.%d", &nixMinor); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "differential")
	if err != nil {
		return err
	}
	runner = sandbox.New(sandbox.Options{CacheDir: dir})
	m.Run()
	return os.RemoveAll(dir)
}

// excuse is what the worker must say, in a refusal, a failure or a warning, where it does not give Nix's value.
// It holds only in a world that has its cause.
type excuse string

// These are all the accepted differences.
const (
	// The worker fetches nothing from Git LFS.
	usesLFS excuse = "Git LFS is not supported"
	// Nix takes a git reference's short ref for a branch's name and fails. The worker finds the tag.
	tagAsBranch excuse = "has no branch"
	// A forge's archive has no submodules, even if the flake asks for them. The worker fetches them.
	selfSubmodulesOnForge excuse = "Nix ignores inputs.self.submodules"
	// Some of Nix's fetchers give the tag's own id as the rev. The worker gives the commit's.
	annotatedTag excuse = "is an annotated tag"
	// A lock entry has no narHash. Nix 2.26 then gives the input none, and 2.8 would have to fetch it itself.
	hashlessEntry excuse = "has no narHash in flake.lock"
	// A lock entry's lastModified is false. Nix notices only with an empty store.
	misdatedEntry excuse = "so Nix would fail unless it has the input already"
	// With inputs.self.submodules Nix reads a clean checkout's commit. The worker reads its files.
	committedCheckout excuse = "Nix reads a clean checkout's commit"
	// An update or override changes nothing, of an input that has one at a relative path. Only Nix keeps self.rev.
	relockedRelative excuse = "has an input at a relative path, so it counts as changed"

	// The rest are for Nix 2.8 alone.

	// It gives a tarball no lastModified or rev, and wants one top folder.
	undatedTarball excuse = "A tarball is taken as current Nix takes it"
	// It fails in a shallow checkout.
	shallowCheckout excuse = "The checkout is shallow"
	// If flake.nix overrides an input's input, it takes no other word for that, and fetches it each time.
	declaredOverride excuse = "takes no other word for"
	// It ignores a reference's narHash, and the worker does not.
	wrongReferenceHash excuse = "the reference says that the narHash is"
)

func (w *world) excuse(e excuse) { w.excuses = append(w.excuses, e) }

// excuseBefore accepts a difference on a Nix older than 2.minor.
func (w *world) excuseBefore(minor int, e excuse) {
	if nixMinor < minor {
		w.excuse(e)
	}
}

// outcome is how the two sides compare.
type outcome string

const (
	sameValue outcome = "the same value"
	bothFail  outcome = "both fail"
	excused   outcome = "a difference that the worker names"
	disagree  outcome = "a disagreement"
)

// compare asks both sides, and fails the test if they disagree.
func (w *world) compare(q question) outcome {
	w.t.Helper()
	nix, worker := w.askNix(q), w.askWorker(q)
	switch {
	case nix.ok && worker.ok && nix.value == worker.value:
		return sameValue
	case !nix.ok && !worker.ok:
		w.t.Logf("both fail on %s\nNix: %s\nthe worker: %s", q, nix.lastError(), worker.says)
		return bothFail
	case w.isExcused(nix, worker):
		return excused
	case !nix.ok:
		w.t.Errorf("only the worker has a value for %s\nNix: %s\nwarnings: %s", q, nix.lastError(), worker.says)
	case !worker.ok:
		w.t.Errorf("only Nix has a value for %s\nthe worker: %s\n%s", q, worker.says, worker.lastError())
	default:
		w.t.Errorf("the values differ for %s\n%s\nwarnings: %s", q, difference(nix.value, worker.value), worker.says)
	}
	return disagree
}

// reach is all that a warning lets differ between two values. One that is not here lets anything differ.
var reach = map[excuse]*regexp.Regexp{
	annotatedTag:     regexp.MustCompile(`(rev|shortRev) = "\w+"; `),
	relockedRelative: regexp.MustCompile(`"?(rev|shortRev|revCount)("| = [^;]+;) `),
	hashlessEntry:    regexp.MustCompile(`"?narHash("| = [^;]+;) `),
	undatedTarball:   regexp.MustCompile(`"?(lastModified(Date)?|rev|shortRev|revCount)("| = [^;]+;) `),
}

func (w *world) isExcused(nix, worker answer) bool {
	for _, e := range w.excuses {
		if !strings.Contains(worker.says, string(e)) {
			continue
		}
		if reach[e] == nil || e == hashlessEntry && !worker.ok || e == undatedTarball && !nix.ok {
			return true
		}
		nix.value, worker.value = reach[e].ReplaceAllString(nix.value, ""), reach[e].ReplaceAllString(worker.value, "")
	}
	return nix.ok && worker.ok && nix.value == worker.value
}

// want compares, and checks that the sides agree in the expected way.
func (w *world) want(want outcome, q question) {
	w.t.Helper()
	if got := w.compare(q); got != want && got != disagree {
		w.t.Errorf("%s: got %s, want %s", q, got, want)
	}
}

func (a answer) lastError() string {
	text := a.stderr + a.value
	start := strings.Index(text, "fatal:") // git's words say more than Nix's about them
	if start < 0 {
		start = max(0, strings.LastIndex(text, "error:"))
	}
	return fmt.Sprintf("%.600s", strings.Join(strings.Fields(text[start:]), " "))
}

// derived matches the lines that change with any file, or that repeat others.
var derived = regexp.MustCompile(`(^|[ .])(copy|here|narHash|outPath|names|shortRev|lastModifiedDate|sourceInfo)[ .]`)

// difference lists the first attributes that only one side has, and prefers causes to their effects.
func difference(nixValue, workerValue string) string {
	var lines []string
	note := func(side string, own, other []string) {
		for _, line := range own {
			if !slices.Contains(other, line) {
				lines = append(lines, fmt.Sprintf("%s %.300s", side, line))
			}
		}
	}
	nix, worker := outline(nixValue), outline(workerValue)
	note("   Nix:", nix, worker)
	note("worker:", worker, nix)
	if causes := slices.DeleteFunc(slices.Clone(lines), derived.MatchString); len(causes) > 0 {
		lines = causes
	}
	const side = len("worker:")
	slices.SortStableFunc(lines, func(a, b string) int { return strings.Compare(a[side:], b[side:]) })
	return strings.Join(lines[:min(len(lines), 12)], "\n")
}

// outline gives each attribute of a printed value a line of its own, with its whole path.
func outline(value string) (lines []string) {
	var path []string
	value = strings.ReplaceAll(strings.TrimPrefix(value, "{ "), " = { ", " = {; ")
	for part := range strings.SplitSeq(value, "; ") {
		if name, opens := strings.CutSuffix(part, " = {"); opens {
			path = append(path, name+".")
		} else if part == "}" && len(path) > 0 {
			path = path[:len(path)-1]
		} else {
			lines = append(lines, strings.Join(path, "")+part)
		}
	}
	return lines
}
