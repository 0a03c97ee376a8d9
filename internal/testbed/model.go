package testbed

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
)

// Model is a scripted chat-completions endpoint on loopback.
type Model struct {
	URL, KeyFile string
	Calls        atomic.Int64
	script       atomic.Pointer[Script]
	window       atomic.Pointer[Window]
}

// Script gives the reply to a system prompt and the data. No reply is a server error.
type Script func(prompt, data string) string

// Window is how a server treats a request that is too long for it.
type Window struct {
	// Head and Tail are how many bytes the model sees of a request's start and end. With neither, it sees all.
	Head, Tail int
	// Counts has the server say how many tokens the model saw, at four bytes each.
	Counts bool
	// NoChecks is for a model that never repeats the check numbers.
	NoChecks bool
}

func (w Window) keep(request string) string {
	if size := w.Head + w.Tail; size == 0 || len(request) <= size {
		return request
	}
	return request[:w.Head] + request[len(request)-w.Tail:]
}

var checkNumber = regexp.MustCompile(`Check number: (\d+)`)

// answer makes a chat completion of a script's reply, with the check numbers that the model saw.
func (w Window) answer(reply, seen string) string {
	var numbers []string
	for _, match := range checkNumber.FindAllStringSubmatch(seen, -1) {
		numbers = append(numbers, match[1])
	}
	if open, isObject := strings.CutSuffix(reply, "}"); isObject && len(numbers) > 0 && !w.NoChecks {
		reply = fmt.Sprintf(`%s,"checks":[%s]}`, open, strings.Join(numbers, ","))
	}
	usage := ""
	if w.Counts {
		usage = fmt.Sprintf(`,"usage":{"prompt_tokens":%d}`, len(seen)/4)
	}
	content, _ := json.Marshal(reply) // a string always can be
	const completion = `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":%s}}]%s}`
	return fmt.Sprintf(completion, content, usage)
}

// NewModel starts an endpoint that wants its key, and the data between the markers that the prompt names.
func NewModel(tb testing.TB, script Script) *Model {
	tb.Helper()
	key := rand.Text()
	m := &Model{}
	m.Play(script)
	m.Limit(Window{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct{ Messages []struct{ Content string } }
		err := json.NewDecoder(r.Body).Decode(&req)
		wellFormed := err == nil && len(req.Messages) == 2 && r.URL.Path == "/v1/chat/completions"
		if !wellFormed || r.Header.Get("Authorization") != "Bearer "+key {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		prompt := req.Messages[0].Content
		begin, rest, _ := strings.Cut(req.Messages[1].Content, "\n")
		data, _, framed := strings.Cut(rest, "\n"+strings.Replace(begin, "BEGIN", "END", 1))
		if !framed || !strings.Contains(prompt, begin) {
			tb.Errorf("the data is not framed: %q", req.Messages)
		}
		m.Calls.Add(1)
		window := *m.window.Load()
		request := prompt + "\n" + req.Messages[1].Content
		seen := window.keep(request)
		if seen != request {
			data = seen
		}
		reply := (*m.script.Load())(prompt, data)
		if reply == "" {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, window.answer(reply, seen))
	}))
	tb.Cleanup(server.Close)
	m.URL = server.URL + "/v1"
	m.KeyFile = Write(tb, tb.TempDir(), Files{"key": key + "\r\n"}) + "/key"
	return m
}

// Play replaces the script.
func (m *Model) Play(script Script) { m.script.Store(&script) }

// Limit replaces the window. A script is given all that is left of a request that was cut, as its data.
func (m *Model) Limit(w Window) { m.window.Store(&w) }

// Always is a script with one reply.
func Always(reply string) Script { return func(string, string) string { return reply } }

// Settings is the model as a table of that name.
func (m *Model) Settings(table string) string {
	return fmt.Sprintf("%s = {endpoint = %q, model = \"scripted\", keyFile = %q}\n", table, m.URL, m.KeyFile)
}
