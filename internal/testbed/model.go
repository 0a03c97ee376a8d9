package testbed

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// Model is a scripted chat-completions endpoint on loopback.
type Model struct {
	URL, KeyFile string
	Calls        atomic.Int64
	script       atomic.Pointer[Script]
}

// Script gives the reply to a system prompt and the data. No reply is a server error.
type Script func(prompt, data string) string

// NewModel starts an endpoint that wants its key, and the data between the markers that the prompt names.
func NewModel(tb testing.TB, script Script) *Model {
	tb.Helper()
	key := rand.Text()
	m := &Model{}
	m.Play(script)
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
		reply := (*m.script.Load())(prompt, data)
		if reply == "" {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		content, _ := json.Marshal(reply) // a string always can be
		fmt.Fprintf(w, `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":%s}}]}`, content)
	}))
	tb.Cleanup(server.Close)
	m.URL = server.URL + "/v1"
	m.KeyFile = Write(tb, tb.TempDir(), Files{"key": key + "\r\n"}) + "/key"
	return m
}

// Play replaces the script.
func (m *Model) Play(script Script) { m.script.Store(&script) }

// Always is a script with one reply.
func Always(reply string) Script { return func(string, string) string { return reply } }

// Settings is the model as a table of that name.
func (m *Model) Settings(table string) string {
	return fmt.Sprintf("%s = {endpoint = %q, model = \"scripted\", keyFile = %q}\n", table, m.URL, m.KeyFile)
}
