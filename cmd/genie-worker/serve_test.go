package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"genie/internal/testbed"
)

// service is a running `genie-worker serve`.
type service struct {
	*exec.Cmd
	socket, log string
	client      *http.Client
}

// serve returns once the worker has told systemd's socket that it is ready.
func (h *host) serve(cmd *exec.Cmd) *service {
	h.tb.Helper()
	s := &service{Cmd: cmd, socket: h.dir + "/s", log: h.dir + "/log"}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", s.socket)
	}
	s.client = &http.Client{Transport: &http.Transport{DialContext: dial}}
	notify, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: "@" + rand.Text()})
	testbed.Check(h.tb, err)
	defer notify.Close()
	log, err := os.OpenFile(s.log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	testbed.Check(h.tb, err)
	defer log.Close()
	s.Args = append(s.Args, "--socket", s.socket)
	s.Env = append(s.Env, "NOTIFY_SOCKET="+notify.LocalAddr().String())
	s.Stderr = log
	testbed.Check(h.tb, s.Start())
	h.tb.Cleanup(func() { kill(s.Cmd) })
	said := make([]byte, 64)
	testbed.Check(h.tb, notify.SetDeadline(time.Now().Add(time.Minute)))
	n, _ := notify.Read(said)
	if string(said[:n]) != "READY=1" {
		h.tb.Fatalf("it is not ready: %s", s.logged())
	}
	return s
}

func (s *service) logged() string {
	data, _ := os.ReadFile(s.log)
	return string(data)
}

// call gives the status 0 if there was no answer.
func (s *service) call(route, body string) (status int, answer string) {
	method, path, _ := strings.Cut(route, " ")
	req, _ := http.NewRequestWithContext(context.Background(), method, "http://genie"+path, strings.NewReader(body))
	resp, err := s.client.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return 0, err.Error()
	}
	return resp.StatusCode, string(data)
}

func launch(thread, repo, rev, attr, apply string) string {
	return fmt.Sprintf(`{"thread":%q,"request":{"repo":%q,"rev":%q,"attr":%q,"apply":%q}}`,
		thread, repo, rev, attr, apply)
}

func TestTheExampleClientTakesAThreadToTheArchive(t *testing.T) {
	s3 := testbed.NewS3(t)
	h := newHost(t, s3.Settings())
	h.forge.Repo(t, "o/r").Commit(testbed.Flake(t, "n = 42;"))
	s := h.serve(h.command("serve"))
	out := testbed.Run(t, exec.CommandContext(t.Context(), "../../examples/thread.sh", s.socket, "o/r", "n"))
	wantAll(t, out, `"stdout_tail":"42\n"`, `"archived":true`)
	wantAll(t, s3.Last(t, ""), "Linux and macOS")
	docs, _ := os.ReadFile("../../docs/api.md")
	script, _ := os.ReadFile("../../examples/thread.sh")
	if _, body, _ := strings.Cut(string(script), "\n\n"); !strings.Contains(string(docs), body) {
		t.Error("docs/api.md does not show the script as it is")
	}

	// The command line shares the state.
	const thread = "$abc:example.org"
	for want, args := range map[string][]string{
		"closed: accepted, archived": {"threads", "list"},
		"│ Which systems":            {"threads", "show", thread},
		"https://github.com/o/r":     {"audit", "--thread", thread, "--kind", "fetch", "--since", "1h"},
	} {
		if got := h.run(args...); !strings.Contains(got, want) {
			t.Errorf("%q: %s", args, got)
		}
	}
	if got := h.run("eval", "o/r#n", "--thread", thread, "--json"); !strings.Contains(got, `"cached":true`) {
		t.Error(got)
	}
	refusal, _ := h.command("serve", "--socket", s.socket).CombinedOutput()
	wantAll(t, string(refusal), "another worker")
}

func TestTCPNeedsItsToken(t *testing.T) {
	h := newHost(t, "")
	refusal, _ := h.command("serve", "--listen", "127.0.0.1:0").CombinedOutput()
	wantAll(t, string(refusal), "needs --token-file")

	token := rand.Text()
	testbed.Write(t, h.dir, testbed.Files{"token": token + "\r\n"})
	s := h.serve(h.command("serve", "--listen", "127.0.0.1:0", "--token-file", h.dir+"/token"))
	address := regexp.MustCompile(`127.0.0.1:\d+`).FindString(s.logged())
	for header, want := range map[string]string{"": "401", "Bearer wrong": "401", "Bearer " + token: "200"} {
		curl := exec.CommandContext(t.Context(), "curl", "-so/dev/null", "--noproxy", "*", "-w%{http_code}",
			"-HAuthorization: "+header, address+"/healthz")
		if got := testbed.Run(t, curl); got != want {
			t.Errorf("%q: %s", header, got)
		}
	}
}

func TestSIGTERMLetsRunningWorkFinish(t *testing.T) {
	h := newHost(t, "")
	h.forge.Repo(t, "o/r").Commit(testbed.Flake(t, "n = 42;"))
	release := make(chan struct{})
	h.forge.Before.Store(new(func(*http.Request, int64) { <-release }))
	s := h.serve(h.command("serve"))
	answered := make(chan string)
	go func() { answered <- fmt.Sprint(s.call("POST /v1/evals", launch("", "o/r", "main", "n", ""))) }()
	testbed.Eventually(t, "it is fetching", func() bool { return h.forge.Packs.Load() > 0 })
	testbed.Check(t, s.Process.Signal(syscall.SIGTERM))
	testbed.Eventually(t, "it takes no more", func() bool {
		status, _ := s.call("GET /healthz", "")
		return status == 0
	})
	close(release)
	got := <-answered
	err := s.Wait()
	if !strings.Contains(got, `"stdout_tail":"42\n"`) || err != nil {
		t.Errorf("%s, %v: %s", got, err, s.logged())
	}
}

func TestAFullDiskIsAClearErrorAndCorruptsNothing(t *testing.T) {
	h := newHost(t, "")
	h.forge.Repo(t, "o/r").Commit(testbed.Flake(t, "n = 42;"))
	const smallDisk = `mkdir "$GENIE_STATE_DIR"; mount -t tmpfs -o size=4m none "$GENIE_STATE_DIR"`
	s := h.serve(inNamespaces(h.command("serve"), smallDisk))
	requests := []struct{ route, body, wantWithRoom string }{
		{"POST /v1/threads/$t/events", `{"kind":"message","text":"` + strings.Repeat("x", 100_000) + `"}`, `"seq":2`},
		{"POST /v1/memory/proposals", `{"document_id":"d","title":"T","problem":"P","solution":"S"}`, `"pending"`},
		{"POST /v1/evals", launch("", "o/r", "main", "n", ""), `"42\n"`},
	}
	s.call(requests[0].route, requests[0].body)
	ballast := filepath.Join(fmt.Sprintf("/proc/%d/root", s.Process.Pid), h.state("ballast"))
	if err := os.WriteFile(ballast, make([]byte, 4<<20), 0o644); err == nil {
		t.Fatal("the disk did not fill")
	}
	for _, r := range requests {
		status, answer := s.call(r.route, r.body)
		if status != http.StatusInsufficientStorage || !strings.Contains(answer, "the disk is full") {
			t.Errorf("%s: %d %s", r.route, status, answer)
		}
	}
	testbed.Check(t, os.Remove(ballast))
	for _, r := range requests {
		if _, answer := s.call(r.route, r.body); !strings.Contains(answer, r.wantWithRoom) {
			t.Errorf("%s: %s", r.route, answer)
		}
	}
}
