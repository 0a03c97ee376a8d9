package admit

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"genie/bank/hindsight"
)

func TestSyncWaitsAsLongAsABusyServerAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inAMinute := time.Now().Add(time.Minute).UTC().Format(http.TimeFormat)
		for after, wantTries := range map[string]int{"30": 2, inAMinute: 2, "86400": 1, "": 1, "-1": 1} {
			tries := 0
			err := whenReady(t.Context(), func() error {
				tries++
				if tries == 1 {
					return &hindsight.StatusError{Status: http.StatusServiceUnavailable, RetryAfter: after}
				}
				return nil
			})
			if tries != wantTries || (err == nil) != (wantTries == 2) {
				t.Errorf("Retry-After %q: %d tries, %v", after, tries, err)
			}
		}
	})
}

func TestAServerThatStaysBusyIsLeftInPlainWords(t *testing.T) {
	b := newBed(t)
	b.approve("a", "x")
	b.approve("b", "x")
	var writes atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			http.NotFound(w, r)
			return
		}
		writes.Add(1)
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer server.Close()
	index := Index{Bank: b.Bank, Server: hindsight.Client{Endpoint: server.URL, Bank: "genie"}}
	_, err := index.Sync(t.Context(), false)
	const want = "busy (503), and asks to be left alone for 600 s; 2 of 2 changes are left, so run sync again later"
	if err == nil || !strings.Contains(err.Error(), want) || writes.Load() != 1 {
		t.Errorf("%v after %d writes", err, writes.Load())
	}
}

func TestSyncAsksABusyServerThreeTimes(t *testing.T) {
	b := newBed(t)
	b.approve("a", "x")
	for busyFor, remedy := range map[string]string{
		http.MethodGet: "nothing was sent, so run sync again later",
		http.MethodPut: "1 of 1 changes are left, so run sync again later",
	} {
		var asked atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != busyFor {
				http.NotFound(w, r)
				return
			}
			asked.Add(1)
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusServiceUnavailable)
		}))
		t.Cleanup(server.Close)
		index := Index{Bank: b.Bank, Server: hindsight.Client{Endpoint: server.URL, Bank: "genie"}}
		_, err := index.Sync(t.Context(), false)
		if err == nil || !strings.Contains(err.Error(), remedy) || asked.Load() != 3 {
			t.Errorf("%s: %v after %d tries", busyFor, err, asked.Load())
		}
	}
}
