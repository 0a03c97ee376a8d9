package testbed

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// Hindsight stands in for Hindsight 0.9.1 on loopback. Its routes and fields are those of
// that release's OpenAPI description, and it refuses a field that is not among them.
type Hindsight struct {
	*httptest.Server
	mu    sync.Mutex
	state HindsightState
}

// HindsightState is what the server holds, and how it behaves.
type HindsightState struct {
	Documents map[string]string
	// WriteToken, if set, is needed for everything but recall.
	WriteToken string
	Batching   bool // only asynchronous retains are taken
	Down       bool
	Busy       int // answers of 503 to come
	mode       string
	queued     func()
}

// Do gives f the state.
func (h *Hindsight) Do(f func(*HindsightState)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f(&h.state)
}

// NewHindsight starts a server with no documents.
func NewHindsight(tb testing.TB) *Hindsight {
	tb.Helper()
	h := &Hindsight{state: HindsightState{Documents: map[string]string{}}}
	mux := http.NewServeMux()
	const bank = "/v1/default/banks/genie"
	for route, handle := range map[string]hindsightHandler{
		"PUT " + bank:                        configure,
		"POST " + bank + "/memories":         retain,
		"POST " + bank + "/memories/recall":  recall,
		"GET " + bank + "/documents":         listDocuments,
		"GET " + bank + "/documents/{id}":    document,
		"DELETE " + bank + "/documents/{id}": document,
		"GET " + bank + "/operations/{id}":   operation,
	} {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			h.Do(func(s *HindsightState) { s.serve(w, r, handle) })
		})
	}
	h.Server = httptest.NewServer(mux)
	tb.Cleanup(h.Close)
	return h
}

type hindsightHandler func(*HindsightState, *http.Request) (status int, body string)

// serve answers with handle, unless the server is down or busy or the request lacks the token.
func (s *HindsightState) serve(w http.ResponseWriter, r *http.Request, handle hindsightHandler) {
	needsToken := s.WriteToken != "" && !strings.HasSuffix(r.Pattern, "recall")
	status, body := http.StatusUnauthorized, `{"detail":"Invalid API key"}`
	switch {
	case s.Down:
		status, body = http.StatusBadGateway, "<html>"
	case s.Busy > 0:
		s.Busy--
		w.Header().Set("Retry-After", "0")
		status = http.StatusServiceUnavailable
	case !needsToken || r.Header.Get("Authorization") == "Bearer "+s.WriteToken:
		status, body = handle(s, r)
	}
	w.WriteHeader(status)
	_, _ = w.Write([]byte(body))
}

const invalid = `{"detail":[{"loc":["body"],"msg":"invalid","type":"value_error"}]}`

func decodeStrictly[T any](r *http.Request, into *T) error {
	dec := json.NewDecoder(r.Body)
	dec.DisallowUnknownFields()
	return dec.Decode(into)
}

// JSON is v as JSON.
func JSON[T any](v T) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func configure(s *HindsightState, r *http.Request) (int, string) {
	var req struct {
		Mode         string `json:"retain_extraction_mode"`
		Observations bool   `json:"enable_observations"`
	}
	if err := decodeStrictly(r, &req); err != nil {
		return http.StatusUnprocessableEntity, invalid
	}
	s.mode = req.Mode
	return http.StatusOK, `{"bank_id":"genie","name":"genie","mission":"",` +
		`"disposition":{"skepticism":3,"literalism":3,"empathy":3}}`
}

func retain(s *HindsightState, r *http.Request) (int, string) {
	var req struct {
		Async bool `json:"async"`
		Items []struct {
			Content    string            `json:"content"`
			DocumentID string            `json:"document_id"`
			Timestamp  string            `json:"timestamp"`
			Metadata   map[string]string `json:"metadata"`
		} `json:"items"`
	}
	if err := decodeStrictly(r, &req); err != nil {
		return http.StatusUnprocessableEntity, invalid
	}
	keep := func() {
		for _, item := range req.Items {
			if s.mode == "chunks" || s.mode == "verbatim" {
				s.Documents[item.DocumentID] = item.Content
			} else {
				s.Documents[item.DocumentID] = "a model's summary"
			}
		}
	}
	if req.Async {
		s.queued = keep
		return http.StatusOK, `{"success":true,"bank_id":"genie","items_count":1,"async":true,"operation_id":"op"}`
	}
	if s.Batching {
		return http.StatusBadRequest, `{"detail":"batching is on; use async"}`
	}
	keep()
	return http.StatusOK, `{"success":true,"bank_id":"genie","items_count":1,"async":false}`
}

func operation(s *HindsightState, _ *http.Request) (int, string) {
	if s.queued == nil {
		return http.StatusOK, `{"operation_id":"op","status":"completed"}`
	}
	s.queued()
	s.queued = nil
	return http.StatusOK, `{"operation_id":"op","status":"processing"}`
}

// recall returns every document twice, as chunks do, in reverse order of id and with a text that must not be used.
func recall(s *HindsightState, r *http.Request) (int, string) {
	var req struct {
		Query     string `json:"query"`
		MaxTokens int    `json:"max_tokens"`
	}
	if err := decodeStrictly(r, &req); err != nil {
		return http.StatusUnprocessableEntity, invalid
	}
	if len(req.Query) > 500 {
		return http.StatusBadRequest, `{"detail":"the query is too long"}`
	}
	var results []string
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(s.Documents))) {
		result := `{"id":"unit","text":"the server's text","document_id":` + JSON(id) + `}`
		results = append(results, result, result)
	}
	return http.StatusOK, `{"results":[` + strings.Join(results, ",") + `]}`
}

func document(s *HindsightState, r *http.Request) (int, string) {
	id := r.PathValue("id")
	text, ok := s.Documents[id]
	if !ok {
		return http.StatusNotFound, `{"detail":"Document not found"}`
	}
	if r.Method == http.MethodDelete {
		delete(s.Documents, id)
		return http.StatusOK, `{"success":true,"message":"","memory_units_deleted":1,"document_id":` + JSON(id) + `}`
	}
	return http.StatusOK, `{"bank_id":"genie","content_hash":null,"created_at":"","updated_at":"",` +
		`"memory_unit_count":1,"id":` + JSON(id) + `,"original_text":` + JSON(text) + `}`
}

// listDocuments gives pages of one, so that a client must ask for the next.
func listDocuments(s *HindsightState, r *http.Request) (int, string) {
	ids := slices.Sorted(maps.Keys(s.Documents))
	offset, _ := strconv.Atoi(r.FormValue("offset"))
	var item string
	if offset < len(ids) {
		item = `{"id":` + JSON(ids[offset]) + `}`
	}
	return http.StatusOK, fmt.Sprintf(`{"items":[%s],"limit":1,"offset":%d,"total":%d}`, item, offset, len(ids))
}
