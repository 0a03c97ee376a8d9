package desk

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"genie/internal/testbed"
	"genie/review"
)

func numberedLines(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "line-%03d\n", i)
	}
	return text.String()
}

func TestWalkOnATerminal(t *testing.T) {
	o := newOffice(t)
	// The editor adds a secret the first time, and takes it out again the second.
	editor := "#!/bin/sh\nsed -i 's/ghp_[A-Z0-9]*/Edited/; s/Draft/" + madeUpSecret() + "/' \"$1\"\n"
	testbed.Write(t, o.dir, testbed.Files{"editor": editor})
	planted := review.Proposal{DocumentID: "planted", Title: "a\x1b[2J\u202eb", Problem: "x", Solution: "x"}
	o.put(memo("overlay", "Use prev."), memo("overlay", "Draft."), memo("long", numberedLines(40)),
		memo("skipped", "x"), planted)

	o.sit(80, 40)
	o.see("1 of 5", "$overlay:example.org", "│ Use prev.", "[a]pprove")
	o.press("A", "approved", "2 of 5", "Replaces", "-Use prev.", "+Draft.")
	o.press("e", "github-pat in solution", "[d]iscard")
	o.press("e", "2 of 5", "+Edited.", "[a]pprove")
	o.wantNot(o.press("a", "3 of 5", "more lines"), "[a]pprove")
	o.press("a", "Read to the end")
	o.press(" ", "line-039", "[a]pprove")
	o.press("r", "Reason")
	o.press(ctrlC, "3 of 5", "[a]pprove")
	o.answer("r", "Reason", "too long", "rejected #3 long: too long", "4 of 5")
	o.wantNot(o.press("s", `a\x1b[2J\u{202e}b`, "hidden-character in title"), "[a]pprove")
	o.press("a", "the checks refuse it")
	o.press("h", "too long", "edited", "now approved")
	o.press("q", "5 of 5")
	o.quit("2 approved, 1 rejected", "2 left in the queue")
	if got := o.run("export"); strings.Count(got, "name: ") != 1 || !strings.Contains(got, "Edited.") {
		t.Error(got)
	}
	o.wantOutput("show "+memo("overlay", "Draft.").ID(), "edited", "now approved")
}

func TestAHeldKeyOrAPasteDecidesNothing(t *testing.T) {
	o := newOffice(t)
	o.put(memo("first", "x"), memo("second", "y"))
	o.sit(80, 24)
	o.see("[a]pprove")
	for _, paste := range []string{
		"aaaa",
		"r\rr\r",
		strings.Repeat("x", maxTypedBytes) + "a",
		ansi.BracketedPasteStart + "a" + ansi.BracketedPasteEnd,
		ansi.BracketedPasteStart + strings.Repeat("a\r", 20_000) + ansi.BracketedPasteEnd,
	} {
		o.press(paste, "1 of 2", "ignored")
	}
	o.press("\x1b[A", "1 of 2", "2 left") // the up arrow ends in A
	o.press("r", "Reason")
	o.write(ansi.BracketedPasteStart + "two\rlines\r" + ansi.BracketedPasteEnd)
	o.readUntil([]string{"two lines"}, func() bool { return strings.Contains(o.output, "two lines") })
	o.press(escape, "1 of 2", "[a]pprove")
	o.quit("2 left")
}

func TestEveryLineIsOnTheScreenBeforeApprovalAtAnySize(t *testing.T) {
	for _, size := range [][2]uint16{{80, 24}, {40, 12}, {20, 5}} {
		o := newOffice(t)
		o.put(memo("long", numberedLines(30)+strings.Repeat("日本語 👍🏽 ", 20)+"\nlast-line"))
		o.sit(size[0], size[1])
		seen := o.see("1 of 1")
		for !strings.Contains(seen, "[a]pprove") {
			seen += o.press(" ", "1 of 1")
		}
		if !hasAll(seen, append(strings.Fields(numberedLines(30)), "last-line")) {
			t.Errorf("at %v a line was never shown:\n%s", size, seen)
		}
		o.press("?", "keys")
		o.press("q", "[a]pprove")
		o.press("l", "list")
		o.quit("1 left")
	}
}

func TestAnEntryThatWasHalfReadStartsAgainAtAnotherWidth(t *testing.T) {
	o := newOffice(t)
	o.put(memo("long", numberedLines(50)))
	o.sit(80, 24)
	o.see("more lines")
	o.press(" ", "line-020")
	o.resize(10, 3)
	o.see("Need 20x5")
	o.press(" ", "Need 20x5")
	o.resize(60, 24)
	o.see("# About long", "more lines")
	o.quit("1 left")
}

func TestGoingBackAndUndoing(t *testing.T) {
	o := newOffice(t)
	testbed.Write(t, o.dir, testbed.Files{"editor": "#!/bin/sh\nsed -i s/Draft/Edited/ \"$1\"\n"})
	o.put(memo("good", "Use prev."), memo("bad", "Draft."))
	o.sit(80, 24)
	o.see("1 of 2")
	o.press("u", "nothing to undo")
	o.press("a", "2 of 2")
	o.wantNot(o.press("b", "1 of 2 ── approved", "Use prev."), "[a]pprove")
	o.press("s", "2 of 2")
	o.press("e", "│ Edited.")
	o.answer("r", "Reason", "wrong", "0 left in the queue")

	o.press("u", "Undo the rejection?", "About bad")
	o.press("n", "0 left in the queue")
	o.press("u", "Undo the rejection?")
	o.press("y", "2 of 2", "│ Edited.", "[a]pprove")
	o.press("u", "Undo the edit?")
	o.press("y", "2 of 2", "│ Draft.")
	o.press("u", "Undo the approval?")
	o.press("y", "1 of 2", "2 left", "the approval was undone")
	o.quit("2 left")
	o.wantOutput("list --bank", "0 in the bank")
	o.wantOutput("verify", "sound")
}

func TestFindingEntriesAndRejectingSeveral(t *testing.T) {
	o := newOffice(t)
	const advice = "Take the package from prev, since final refers to the overlay's own result and never ends."
	twin := memo("overlay-again", advice+" Thanks.")
	disk := memo("disk", "Collect garbage, then optimise the store with hard links.")
	disk.Tags = []string{"Store"}
	o.put(memo("overlay", advice), disk, twin)
	for i, words := range []string{"Buy cheap watches here today.", "Visit our splendid casino right now."} {
		spam := memo(fmt.Sprint("spam-", i), words)
		spam.Thread = "$spam:example.org"
		o.put(spam)
	}
	o.sit(80, 24)
	o.see("1 of 5", "1 near duplicate waits: #3")
	o.answer("/", "Search", "CASINO", "5 of 5", "Match 1 of 1")
	o.press("b", "1 of 5")
	o.answer("g", "Go to", "disk", "2 of 5")
	o.answer("g", "Go to", "9", "No entry is called 9")
	o.answer("f", "Filter", "proof:maybe", "it is one of proved")
	o.wantNot(o.answer("f", "Filter", "tag:store", "1 left: tag:store", "About disk"), "overlay")
	o.answer("f", "Filter", "is:duplicate", "2 left", "=│ About overlay-again")
	o.press("a", "Open the entry")
	o.press("*", "2 marked")
	o.press("x", "1 marked")
	o.answer("r", "Reason", "a copy", "Reject #3 overlay-again?")
	o.press("y", "4 left", "rejected #3") // nothing is a duplicate now, so the filter ends

	o.press("\x1b[F", "$spam:example.org")
	o.answer("t", "Reason", "spam", "Reject 2 entries?", "spam-0", "spam-1")
	o.press("y", "2 left")
	o.press("u", "Undo 2 rejections?")
	o.press("y", "4 left", "About spam-1")

	o.put(memo("late", "It came while the owner was at work."))
	o.press("\r", "4 of 5")
	o.press("s", "5 of 5")
	o.press("s", "6 of 6", "About late")
	o.quit("0 approved, 1 rejected", "5 left")
}

func TestAnEntryIsShownBesideItsOriginItsDoubtsAndItsPast(t *testing.T) {
	o := newOffice(t)
	p := memo("login", "Set it so:\n"+`password = "foobar";`)
	o.put(p)
	o.run("approve", p.ID())
	o.run("revoke", "login", "--reason", "out of date")
	testbed.Check(t, o.queue.PutFrom(p, review.Origin{
		Question: "Hello\x1b[2J\n\nA flake\nfails.", Answer: p.Solution, Proof: review.Proved,
		Evidence: numberedLines(1000),
	}))
	o.sit(80, 24)
	o.see("proved the fix", "out of date", "line 2 of solution", "[a]pprove", "lines below")
	o.quit("1 left")
	shown := o.run("show", "login")
	o.wantOutput("show login", "The question\n│ Hello\\x1b[2J\n│ \n│ "+asAbove, "The evaluations\n│ line-000")
	o.wantNot(shown, "The answer", "line-100")
}

func TestCopiesAreMarkedInTheQueueAndInTheBank(t *testing.T) {
	o := newOffice(t)
	const advice = "Take the package from prev, since final refers to the overlay's own result and never ends."
	first, second := memo("overlay", advice), memo("overlay-again", advice+" Thanks.")
	second.Title = first.Title
	o.put(first, memo("disk", "Collect garbage, then optimise the store with hard links."), second)
	o.sit(80, 24)
	o.see("1 of 3", "Copies in the queue")
	o.wantNot(o.press("c", "2 left: copies of overlay"), "disk")
	o.press("\r", "1 of 3")
	o.press("a", "3 of 3", "Near duplicate of overlay, which is in the bank", "(near duplicate) overlay")
	o.answer("r", "Reason", "", "list", "1 left", "About disk")
	o.quit("1 left")
}

func TestABusyHindsightIsLeftForSync(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "30")
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer server.Close()
	o := newOffice(t)
	o.put(memo("first", "x"), memo("second", "y"))
	o.env = append(o.env, "HINDSIGHT_ENDPOINT="+server.URL)
	o.sit(80, 24)
	o.see("1 of 2")
	o.press("a", "2 of 2")
	o.press("a", "0 left")
	o.quit("2 changes that Hindsight does not", "busy", "30 s", "genie-bank-review sync")
	o.wantOutput("list --bank", "2 in the bank")
}

func TestHindsightHearsOfAnUndo(t *testing.T) {
	server := testbed.NewHindsight(t)
	held := func() (text string) {
		server.Do(func(s *testbed.HindsightState) { text = s.Documents["doc"] })
		return text
	}
	o := newOffice(t)
	o.put(memo("doc", "x"))
	o.sit(80, 24, "--endpoint", server.URL)
	o.see("1 of 1")
	o.press("a", "0 left")
	testbed.Eventually(t, "the approval", func() bool { return held() == memo("doc", "x").Text() })
	o.press("u", "Undo")
	o.press("y", "1 of 1")
	o.quit("1 left")
	if held() != "" {
		t.Error("Hindsight still has it")
	}
}

func TestAFileThatChangesOnTheScreenIsNotAdmitted(t *testing.T) {
	o := newOffice(t)
	const id = "cand-mk1-aaaaaa"
	plant := func(solution string) {
		testbed.Write(t, o.queue.Dir, testbed.Files{"pending/" + id + ".json": fmt.Sprintf(
			`{"id":%q,"documentId":"doc","title":"A title","problem":"It fails.","solution":%q,`+
				`"createdAt":"2026-01-02T03:04:05.678Z"}`, id, solution)})
	}
	plant("Honest.")
	o.sit(80, 24)
	o.see(id, "│ Honest.", "[a]pprove")
	plant("Swapped.")
	o.press("a", "has changed since it was shown", "│ Swapped.")
	o.wantOutput("list --bank", "0 in the bank")
	testbed.Check(t, os.Remove(o.queue.Path(id)))
	o.press("a", "0 left")
	o.quit("0 left")
}

// madeUpSecret looks like a GitHub token.
func madeUpSecret() string { return "ghp_" + (rand.Text() + rand.Text())[:36] }
