package review

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"genie/internal/defaults"
	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/review/screen"
)

var checks = screen.New(screen.Options{Markers: []string{"tier:law"}, Repos: []string{"corp/secret-infra"}})

func newInbox(t *testing.T) Inbox {
	t.Helper()
	return Inbox{Queue: Queue{t.TempDir() + "/queue"}, Screen: checks, MaxQueued: 5, MaxPerThread: 2}
}

func sample() Proposal {
	return Proposal{
		DocumentID: "doc", Title: "Title", Problem: "One.\nTwo.", Solution: "Three.",
		DiagnosticSteps: []string{"Look.", "Ask."}, Tags: []string{"nix"},
	}
}

func token() string { return "ghp_" + strings.ToLower(rand.Text())[:10] + rand.Text() }

func TestDuplicatesCollapseHoweverTheyWereSaved(t *testing.T) {
	in := newInbox(t)
	var wg sync.WaitGroup
	for n := range 100 {
		p := sample()
		p.Thread = fmt.Sprint("$t", n)
		if n%2 == 0 {
			p.Problem = "One.\r\nTwo.\r\n"
		}
		if n%3 == 1 {
			p.DocumentID = "Doc"
		}
		wg.Go(func() {
			read, err := ReadProposal(strings.NewReader("\ufeff" + testbed.JSON(p) + "\r\n"))
			r, proposeErr := in.Propose(t.Context(), read)
			if err != nil || proposeErr != nil || r.Status != Pending || r.ID != sample().ID() {
				t.Error(r, err, proposeErr)
			}
		})
	}
	wg.Wait()
	if files, _ := os.ReadDir(in.Queue.Dir); len(files) != 1 {
		t.Errorf("%d files", len(files))
	}
}

func TestLimits(t *testing.T) {
	in := newInbox(t)
	propose := func(change func(*Proposal)) error {
		p := sample()
		p.Solution = rand.Text()
		change(&p)
		_, err := in.Propose(t.Context(), p)
		return err
	}
	for cause, change := range map[string]func(*Proposal){
		"32 KiB":     func(p *Proposal) { p.Problem = strings.Repeat("x", MaxTextBytes) },
		"kebab-case": func(p *Proposal) { p.DocumentID = "a_b" },
		"have text":  func(p *Proposal) { p.Solution = " " },
		"one line":   func(p *Proposal) { p.Title = "a\n## b" },
		"50 items":   func(p *Proposal) { p.Tags = slices.Repeat([]string{"x"}, MaxItems+1) },
		"thread":     func(p *Proposal) { p.Thread = "a b" },
	} {
		testbed.WantError(t, propose(change), fault.BadRequest, cause)
	}
	thread := func(id string) func(*Proposal) { return func(p *Proposal) { p.Thread = id } }
	for _, id := range []string{"$a", "$a", "$b", ""} {
		testbed.Check(t, propose(thread(id)))
	}
	testbed.WantError(t, propose(thread("$a")), fault.Limit, "bank.maxQueuedPerThread")
	testbed.Check(t, propose(thread("$b")))
	testbed.WantError(t, propose(thread("$c")), fault.Limit, "bank.maxQueued")
}

func TestAnInboxNeedsOnlyAQueue(t *testing.T) {
	in := Inbox{Queue: Queue{t.TempDir()}}
	propose := func(thread, solution string) (Receipt, error) {
		p := sample()
		p.Thread = thread
		p.Solution = solution
		return in.Propose(t.Context(), p)
	}
	if r, err := propose("$a", token()); err != nil || r.Status != Refused {
		t.Errorf("a token: %+v, %v", r, err)
	}
	for n := range defaults.MaxQueuedPerThread {
		if r, err := propose("$a", fmt.Sprint(n)); err != nil || r.Status != Pending {
			t.Fatalf("proposal %d: %+v, %v", n, r, err)
		}
	}
	_, err := propose("$a", "One too many.")
	testbed.WantError(t, err, fault.Limit, "bank.maxQueuedPerThread")

	for n := range defaults.MaxQueued - defaults.MaxQueuedPerThread - 1 {
		testbed.Check(t, os.WriteFile(in.Queue.Path(fmt.Sprint(n)), nil, 0o644))
	}
	_, err = propose("", "The last that fits.")
	testbed.Check(t, err)
	_, err = propose("", "One too many.")
	testbed.WantError(t, err, fault.Limit, fmt.Sprintf("it has %d entries", defaults.MaxQueued))
}

func TestARefusalNamesRuleFieldAndLineAndKeepsNothing(t *testing.T) {
	in, secret := newInbox(t), token()
	halves := []string{secret[:8], secret[8:]}
	login := fmt.Sprintf("https://me:%s@host.test/", "sunshine")
	_, signing, _ := ed25519.GenerateKey(nil)
	encoded := base64.StdEncoding.EncodeToString([]byte("\x00" + secret))
	signature := "Sig: cache-1:" + base64.StdEncoding.EncodeToString(signing)
	const repo = "github:Corp/secret-infra."
	for want, change := range map[string]func(*Proposal){
		"github-pat in title at line 1":                 func(p *Proposal) { p.Title += " (" + secret + ")." },
		"github-pat in tags[0] at line 1":               func(p *Proposal) { p.Tags[0] = secret },
		"github-pat in thread at line 1":                func(p *Proposal) { p.Thread = secret },
		"github-pat in problem at line 3":               func(p *Proposal) { p.Problem += "\nx" + encoded },
		"github-pat in diagnostic_steps[1] at line 1":   func(p *Proposal) { p.DiagnosticSteps = halves },
		"private-marker in solution at line 1":          func(p *Proposal) { p.Solution = "TIER:LAW" },
		"private-repository in solution at line 2":      func(p *Proposal) { p.Solution = "See\n" + repo },
		"hidden-character in problem at line 2":         func(p *Proposal) { p.Problem += "\rcovered" },
		"nix-signing-key in solution at line 1":         func(p *Proposal) { p.Solution = signature },
		"url-password in diagnostic_steps[0] at line 1": func(p *Proposal) { p.DiagnosticSteps[0] = login },
	} {
		p := sample()
		change(&p)
		r, err := in.Propose(t.Context(), p)
		if err != nil || r.Status != Refused || r.Refusals.Error() != "refused: "+want {
			t.Errorf("got %v, %v; want %s", r, err, want)
		}
	}
	if _, err := os.Stat(in.Queue.Dir); err == nil {
		t.Error("something was kept")
	}
}

func TestADamagedFileHidesNoOtherEntry(t *testing.T) {
	in := newInbox(t)
	r, err := in.Propose(t.Context(), sample())
	testbed.Check(t, err)
	q := in.Queue
	testbed.Write(t, q.Dir, testbed.Files{
		"cut.json":     "{",
		"link.json":    "-> " + q.Path(r.ID),
		"new.json":     `{"format":2}`,
		"dir.json/x":   "",
		".tmp.json123": "",
	})
	testbed.Check(t, syscall.Mkfifo(q.Path("pipe"), 0o644))
	if l, err := q.List(); err != nil || len(l.Entries) != 1 || len(l.Damaged) != 5 || l.OldestAge() <= 0 {
		t.Errorf("%+v, %v", l, err)
	}
	for prefix, want := range map[string]string{
		strings.ToUpper(r.ID[:6]): r.ID, "cut": "cut", r.ID[:3]: "", "../queue/cut": "", "": "",
	} {
		if got, _ := q.Resolve(prefix); got != want {
			t.Errorf("%q names %q", prefix, got)
		}
	}
	testbed.Write(t, q.Dir, testbed.Files{r.ID[:8] + strings.Repeat("0", 56) + ".json": ""})
	_, err = q.Resolve(r.ID[:8])
	testbed.WantError(t, err, fault.BadRequest, "2 entries")
}

func TestCheckFolder(t *testing.T) {
	const head = "---\nname: a\ndescription: b\n---\n"
	dir := testbed.Write(t, t.TempDir(), testbed.Files{
		"README.md":     "No frontmatter.",
		"windows.MD":    "\ufeff---\r\nName: a\r\ndescription: >\r\n  b\r\n---\r\n",
		".git/config":   token(),
		"fine.md":       head + "~/x /home/<user>/x /home/$USER ./home/x.nix https://a.test/home/x",
		"bare.md":       "# Hi",
		"half.md":       "---\nname: a\ndescription:\n---\n",
		"sub/README.md": "x",
		"link.md":       "-> fine.md",
		"leaks.md":      head + "\r\n" + token() + "\r\ncd /home/someone/x\r\ncorp/secret-infra\r\nC:\\Users\\me",
		"notes.txt":     "\n" + token(),
		"huge.md":       strings.Repeat("x", MaxFileBytes+1),
	})
	r, err := CheckFolder(t.Context(), checks, dir)
	testbed.Check(t, err)
	var got []string
	for _, p := range r.Problems {
		got = append(got, fmt.Sprintf("%s:%d %s", filepath.Base(p.File), p.Line, p.Rule))
	}
	want := []string{
		"bare.md:1 frontmatter", "half.md:1 frontmatter", "huge.md:1 too-large",
		"leaks.md:6 github-pat", "leaks.md:7 home-path", "leaks.md:8 private-repository", "leaks.md:9 home-path",
		"link.md:1 not-a-file", "notes.txt:2 github-pat", "README.md:1 frontmatter",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

// Whatever a queue file holds, it is either damaged or the entry that its name says.
func FuzzQueueEntry(f *testing.F) {
	f.Add(testbed.JSON(file{Format: 1, Proposal: sample()}))
	f.Add(`{"format":1,"proposal":{"title":"\u001b[2J","tags":[null,"\r\r\n"]}}`)
	q := Queue{f.TempDir()}
	f.Fuzz(func(t *testing.T, content string) {
		var parsed file
		testbed.Check(t, os.WriteFile(q.Path("x"), []byte(content), 0o644))
		_ = readJSON(q.Path("x"), &parsed)
		id := parsed.Proposal.ID()
		testbed.Check(t, os.Rename(q.Path("x"), q.Path(id)))
		defer os.Remove(q.Path(id))
		e, err := q.Get(id)
		if err != nil || e.Check(checks) != nil {
			return
		}
		if e.Proposal.ID() != id || strings.ContainsAny(e.Text(), "\x1b\r") {
			t.Errorf("%+v", e)
		}
	})
}
