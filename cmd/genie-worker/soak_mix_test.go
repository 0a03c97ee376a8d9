package main

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"genie/internal/testbed"
)

const evalRoute = "POST /v1/evals"

// soakOutputs takes the commit's own number, the hash of an empty file and the URL of the meeting place.
const soakOutputs = `n = %d;
	config = { name = "host${toString self.n}"; ports = [ self.n dep.n ]; sum = self.n + dep.n; };
	hog = let f = s: builtins.seq s (f (s + s)); in f "x";
	list = builtins.genList (n: n) 100000;
	wait = builtins.foldl' (sum: _: builtins.foldl' builtins.add sum self.list) 0 self.list;
	fake = throw "out of memory";
	fetch = url: builtins.readFile (builtins.fetchurl { inherit url; sha256 = "%x"; });
	denied = self.fetch "https://denied.invalid/x";
	meet = file: self.fetch "%s/${file}";`

// soakFlake is a commit whose numbers no other has, so that an answer from the wrong sources shows.
type soakFlake struct {
	repo, rev string
	n, dep    int
}

// publish makes two commits in each of four repositories, and a repository for each client.
func (s *soak) publish(meetingPlace string) {
	for i := range 4 {
		name, depName, depNumber := fmt.Sprint("o/top", i), fmt.Sprint("o/dep", i), 1_000_000*(i+1)
		dep := s.forge.Repo(s.t, depName)
		id := dep.Commit(testbed.Files{"flake.nix": numberFlake(depNumber)})
		input := testbed.GitHubNode("dep", depName, id, dep.ArchiveHash(id))
		top := s.forge.Repo(s.t, name)
		for range 2 {
			n := 1000 * (len(s.flakes) + 1)
			rev := top.Commit(testbed.Flake(s.t, fmt.Sprintf(soakOutputs, n, sha256.Sum256(nil), meetingPlace), input))
			s.flakes = append(s.flakes, soakFlake{repo: name, rev: rev, n: n, dep: depNumber})
		}
	}
	for client := range s.own {
		s.own[client] = s.forge.Repo(s.t, fmt.Sprint("o/own", client))
	}
}

func numberFlake(n int) string { return fmt.Sprintf("{ outputs = _: { n = %d; }; }", n) }

// newMeetingPlace is a server that evaluations ask for new files in their thread's folder, so two at once would meet.
func newMeetingPlace(t *testing.T) *httptest.Server {
	var inside sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		thread := path.Dir(r.URL.Path)
		if _, met := inside.LoadOrStore(thread, true); met {
			t.Errorf("two evaluations ran at once in %s", thread)
		}
		select {
		case <-r.Context().Done():
		case <-time.After(30 * time.Millisecond):
		}
		inside.Delete(thread)
	}))
	t.Cleanup(server.Close)
	return server
}

// soakRequest is a request, and what must come of it.
type soakRequest struct {
	route, body string
	want        []string // all in the answer

	// For a request that stores a text: the text, and where it is, given the worker's answer.
	stores string
	at     func(answer string) place
}

func (r soakRequest) isAnsweredBy(status int, answer string) bool {
	lacks := func(want string) bool { return !strings.Contains(answer, want) }
	return status < http.StatusMultipleChoices && !slices.ContainsFunc(r.want, lacks)
}

func (s *soak) read(at place) string {
	if at.route != "" {
		_, answer := s.service.Load().call(at.route, "")
		return answer
	}
	data, _ := os.ReadFile(at.file) // one that is missing has none of its texts
	return string(data)
}

// conversation is so many operations in one thread, most of them about one flake. Four go on at once.
const conversation = 100

// threads is how many there are. Each is come back to.
func (s *soak) threads() int { return s.operations / conversation / 2 }

func soakThread(n int) string { return fmt.Sprint("$t", n) }

// choose returns the requests of the nth operation, whose kind is the same in every run.
func (s *soak) choose(client, n int) []soakRequest {
	random := rand.New(rand.NewPCG(5, uint64(n)))
	topic := n/conversation + random.IntN(4)
	thread := soakThread(topic % s.threads())
	ask := asker{thread: thread, sender: fmt.Sprint("@s", topic%3), flake: s.flakes[topic%len(s.flakes)]}
	text := fmt.Sprintf("number %d.", n)
	switch roll := random.IntN(1000); {
	case n%max(500, s.operations/10) == 499: // each costs a core for the whole of eval.timeout
		return ask.evaluation("wait", "", `"limit_hit":"timeout"`)
	case roll < 3:
		return ask.evaluation("hog", "", `"limit_hit":"oom"`)
	case roll < 6:
		return ask.evaluation("denied", "", `"limit_hit":"egress"`)
	case roll < 12:
		return ask.evaluation("fake", "", "out of memory", `"limit_hit":"none"`, `"ok":false`)
	case roll < 20:
		return ask.evaluation("meet", fmt.Sprintf(`f: f "%s/%d"`, thread[1:], n), `"exit":0`)
	case roll < 28:
		return editAndEvaluate(thread, client, n)
	case roll < 31:
		s.own[client].Commit(testbed.Files{"flake.nix": numberFlake(n)})
		ask.flake = soakFlake{repo: fmt.Sprint("o/own", client), rev: "main"}
		return ask.evaluation("n", "", value(n)...)
	case roll < 36:
		ask.flake = s.flakes[random.IntN(len(s.flakes))]
		return ask.question(random)
	case roll < 450:
		return ask.question(random)
	case roll < 465:
		return []soakRequest{s.proposal(text)}
	case roll < 515:
		return []soakRequest{{route: "POST /v1/memory/recall", body: `{"query":"x"}`, want: []string{`"results":[]`}}}
	case roll < 525:
		return []soakRequest{message(thread, text), closing(thread)}
	case roll < 555:
		return []soakRequest{note(thread, fmt.Sprint(n), text)}
	default:
		return []soakRequest{message(thread, text)}
	}
}

// asker is somebody who asks about a flake in a thread.
type asker struct {
	thread, sender string
	flake          soakFlake
}

func (a asker) evaluation(attr, apply string, want ...string) []soakRequest {
	anonymous := launch(a.thread, a.flake.repo, a.flake.rev, attr, apply)
	return []soakRequest{{route: evalRoute, body: fmt.Sprintf(`{"sender":%q,%s`, a.sender, anonymous[1:]), want: want}}
}

// value is what a report has if Nix printed just this.
func value(printed any) []string {
	return []string{`"ok":true`, fmt.Sprintf(`"stdout_tail":%q`, fmt.Sprintln(printed))}
}

// question is one of sixteen, so that a conversation has both follow-ups and repeats.
func (a asker) question(random *rand.Rand) []soakRequest {
	f, k := a.flake, 1+random.IntN(6)
	switch random.IntN(6) {
	case 0:
		return a.evaluation("n", "", value(f.n)...)
	case 1:
		return a.evaluation("config.name", "", value(fmt.Sprintf(`"host%d"`, f.n))...)
	case 2:
		return a.evaluation("config.ports", "", value(fmt.Sprintf("[ %d %d ]", f.n, f.dep))...)
	case 3:
		return a.evaluation("config", "builtins.attrNames", value(`[ "name" "ports" "sum" ]`)...)
	case 4:
		return a.evaluation("config", fmt.Sprint("c: c.sum * ", k), value((f.n+f.dep)*k)...)
	default:
		return a.evaluation("n", fmt.Sprint("x: x + ", k), value(f.n+k)...)
	}
}

// editAndEvaluate rewrites a folder that no other client touches, so any value but the latest is stale.
func editAndEvaluate(thread string, client, n int) []soakRequest {
	folder := fmt.Sprint("client", client)
	body := fmt.Sprintf(`{"thread":%q,"request":{"worktreeSubdir":%q,"attr":"n"}}`, thread, folder)
	return []soakRequest{
		{route: fmt.Sprintf("PUT /v1/threads/%s/files/%s/flake.nix", thread, folder), body: numberFlake(n)},
		{route: evalRoute, body: body, want: value(n)},
	}
}

func message(thread, text string) soakRequest {
	return soakRequest{
		route:  "POST /v1/threads/" + thread + "/events",
		body:   fmt.Sprintf(`{"kind":"message","text":%q}`, text),
		want:   []string{`"seq"`},
		stores: text,
		at:     func(string) place { return place{route: "GET /v1/threads/" + thread} },
	}
}

func note(thread, name, text string) soakRequest {
	file := "/v1/threads/" + thread + "/files/notes/" + name
	at := func(string) place { return place{route: "GET " + file} }
	return soakRequest{route: "PUT " + file, body: text, stores: text, at: at}
}

func closing(thread string) soakRequest {
	return soakRequest{route: "POST /v1/threads/" + thread + "/close", want: []string{`"state":`}}
}

func (s *soak) proposal(text string) soakRequest {
	return soakRequest{
		route:  "POST /v1/memory/proposals",
		body:   fmt.Sprintf(`{"document_id":"d","title":"T","problem":"P","solution":%q}`, text),
		want:   []string{`"pending"`},
		stores: text,
		at: func(receipt string) place {
			id := strings.Split(receipt, `"`)[3] // the value of its first field
			return place{file: s.state("queue", id+".json")}
		},
	}
}
