package admit

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"genie/bank"
	"genie/bank/hindsight"
	"genie/internal/testbed"
)

func TestHindsightRanksAndTheLedgerSpeaks(t *testing.T) {
	b := newBed(t)
	server := testbed.NewHindsight(t)
	token := rand.Text()
	b.worker.Bank.Hindsight = &hindsight.Client{Endpoint: server.URL, Bank: "genie"}
	index := Index{Bank: b.Bank, Server: hindsight.Client{Endpoint: server.URL, Bank: "genie", Token: token}}
	wantDrift := func(want string) {
		t.Helper()
		if d, err := index.Compare(t.Context()); err != nil || fmt.Sprint(d) != want {
			t.Errorf("the drift is %v, %v; want %s", d, err, want)
		}
	}
	server.Do(func(s *testbed.HindsightState) { s.WriteToken, s.Busy = token, 2 })
	for _, id := range []string{"c", "a", "d"} {
		b.approve(id, "text of "+id)
		testbed.Check(t, index.Send(t.Context(), id))
	}
	wantDrift("{[] [] []}")

	server.Do(func(s *testbed.HindsightState) {
		s.Down = true
		s.Documents["planted"] = "evil"
		s.Documents["a"] = "evil"
	})
	b.revoke("d")
	b.approve("b", "text of b")
	if index.Send(t.Context(), "b") == nil {
		t.Error("a failure to send went unnoticed")
	}
	r, err := b.worker.Bank.Recall(t.Context(), "flake", 5)
	if err != nil || len(r.Results) != 3 || r.Index != bank.Embedded || !strings.Contains(r.Notice, "502") {
		t.Errorf("while it is down: %+v, %v", r, err)
	}

	server.Do(func(s *testbed.HindsightState) { s.Down, s.Batching = false, true })
	r, err = b.worker.Bank.Recall(t.Context(), strings.Repeat("ü long trace ", 500), 5)
	approved := proposal("a", "text of a").Text()
	if err != nil || len(r.Results) != 2 || r.Index != bank.Hindsight || r.Results[1].Text != approved {
		t.Errorf("%+v, %v", r, err)
	}
	wantDrift("{[a b] [d] [planted]}")
	_, err = index.Sync(t.Context(), false)
	testbed.Check(t, err)
	wantDrift("{[] [] [planted]}")
	b.wantRecall("anything", "c b a")
	_, err = index.Sync(t.Context(), true)
	testbed.Check(t, err)
	wantDrift("{[] [] []}")
}

func TestOpenWritesAreNoticed(t *testing.T) {
	server, mine := testbed.NewHindsight(t), rand.Text()
	client := hindsight.Client{Endpoint: server.URL, Bank: "genie", Token: mine}
	for token, want := range map[string]string{"": "with no token", mine: "with the worker's token", rand.Text(): ""} {
		server.Do(func(s *testbed.HindsightState) { s.WriteToken = token })
		got, err := client.OpenWrites(t.Context())
		if err != nil || strings.TrimPrefix(got, "Hindsight accepts writes ") != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
