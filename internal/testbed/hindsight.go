package testbed

import (
	"encoding/json"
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
	for route, handle := range map[string]func(*HindsightState, *http.Request) (int, string){
		"PUT ": configure, "POST /memories": retain, "POST /memories/recall": recall, "GET /documents": listDocuments,
		"GET /documents/{id}": document, "DELETE /documents/{id}": document, "GET /operations/{id}": operation,
	} {
		mux.HandleFunc(strings.Replace(route, " ", " /v1/default/banks/genie", 1), func(w http.ResponseWriter, r *http.Request) {
			h.Do(func(s *HindsightState) {
				status, body := http.StatusUnauthorized, `{"detail":"Invalid API key"}`
				switch {
				case s.Down:
					status, body = http.StatusBadGateway, "<html>"
				case s.Busy > 0:
					s.Busy--
					w.Header().Set("Retry-After", "0")
					status = http.StatusServiceUnavailable
				case s.WriteToken == "" || strings.HasSuffix(route, "recall") || r.Header.Get("Authorization") == "Bearer "+s.WriteToken:
					status, body = handle(s, r)
				}
				w.WriteHeader(status)
				_, _ = w.Write([]byte(body))
			})
		})
	}
	h.Server = httptest.NewServer(mux)
	tb.Cleanup(h.Close)
	return h
}

const invalid = `{"detail":[{"loc":["body"],"msg":"invalid","type":"value_error"}]}`

func strictly[T any](r *http.Request, into *T) bool {
	dec := json.NewDecoder(r.Body)
	dec.DisallowUnknownFields()
	return dec.Decode(into) == nil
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
	if !strictly(r, &req) {
		return http.StatusUnprocessableEntity, invalid
	}
	s.mode = req.Mode
	return http.StatusOK, `{"bank_id":"genie","name":"genie","mission":"","disposition":{"skepticism":3,"literalism":3,"empathy":3}}`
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
	if !strictly(r, &req) {
		return http.StatusUnprocessableEntity, invalid
	}
	keep := func() {
		for _, item := range req.Items {
			if s.Documents[item.DocumentID] = item.Content; s.mode != "chunks" && s.mode != "verbatim" {
				s.Documents[item.DocumentID] = "a model's summary"
			}
		}
	}
	if req.Async {
		s.queued = keep
		return http.StatusOK, `{"success":true,"bank_id":"genie","items_count":1,"async":true,"operation_id":"op"}`
	} else if s.Batching {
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
	if !strictly(r, &req) {
		return http.StatusUnprocessableEntity, invalid
	} else if len(req.Query) > 500 {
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
	} else if r.Method == http.MethodDelete {
		delete(s.Documents, id)
		return http.StatusOK, `{"success":true,"message":"","memory_units_deleted":1,"document_id":` + JSON(id) + `}`
	}
	return http.StatusOK, `{"bank_id":"genie","content_hash":null,"created_at":"","updated_at":"","memory_unit_count":1,"id":` +
		JSON(id) + `,"original_text":` + JSON(text) + `}`
}

// listDocuments gives pages of one, so that a client must turn them.
func listDocuments(s *HindsightState, r *http.Request) (int, string) {
	ids, item := slices.Sorted(maps.Keys(s.Documents)), ""
	offset, _ := strconv.Atoi(r.FormValue("offset"))
	if offset < len(ids) {
		item = `{"id":` + JSON(ids[offset]) + `}`
	}
	return http.StatusOK, `{"items":[` + item + `],"limit":1,"offset":` + JSON(offset) + `,"total":` + JSON(len(ids)) + `}`
}
