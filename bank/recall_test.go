package bank

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"genie/bank/hindsight"
	"genie/internal/fault"
	"genie/internal/testbed"
)

func TestRecallReturnsTheApprovedTextByteForByte(t *testing.T) {
	for name, text := range map[string]string{
		"line ends":       "# flake\r\n\r\none\rtwo\n\n",
		"outer blanks":    " \tflake \t",
		"two forms of é":  "flake \u00e9 e\u0301 \ufb01 👩\u200d💻",
		"byte order mark": "\ufeffflake",
		"quotes":          `flake '); DROP TABLE ledger; -- "\u0041" <&>`,
		"not UTF-8":       "flake \xff\xfe",
		"long":            "flake " + strings.Repeat("ü", 16<<10),
	} {
		t.Run(name, func(t *testing.T) {
			l := newLedger(t)
			l.admit("doc", text)
			want := Entry{DocumentID: "doc", Text: text, ApprovedBy: "owner", ApprovedAt: approvalTime, Record: 2}
			r, err := l.Recall(t.Context(), "flake", 1)
			if len(r.Results) == 1 && r.Results[0].Score >= DefaultMinScore {
				want.Score = r.Results[0].Score
			}
			if err != nil || r.Index != Embedded || !slices.Equal(r.Results, []Entry{want}) {
				t.Errorf("%.200v, %v", r, err)
			}
			l.wantProblems()
		})
	}
}

func TestRevokedAndReplacedEntriesAreNotRecalled(t *testing.T) {
	l := newLedger(t)
	l.admit("revoked", "flake revoked")
	l.admit("replaced", "flake old")
	l.revoke("revoked")
	l.admit("replaced", "flake new")
	l.wantTexts("flake", "flake new")
	l.wantTexts("old revoked")
	l.wantProblems("row 2 of the search index", "row 3 of the search index")
	testbed.Check(t, l.Read(t.Context(), func(v *View) error {
		for id, want := range map[string]int64{"revoked": 0, "replaced": 5, "unknown": 0} {
			if seq, err := v.Current(id); seq != want || err != nil {
				t.Errorf("%s is at %d, %v; want %d", id, seq, err, want)
			}
		}
		all, err := v.All(t.Context())
		if !slices.Equal(texts(all), []string{"flake new"}) {
			t.Errorf("all: %+v", all)
		}
		return err
	}))
}

func TestQueryLimits(t *testing.T) {
	l := newLedger(t)
	for n := range MaxResults + 1 {
		l.admit(fmt.Sprint("doc-", n), "flake")
	}
	longest := "flake" + strings.Repeat(" ", MaxQueryBytes-len("flake"))
	for _, limit := range []int{1, DefaultResults, MaxResults} {
		if r, err := l.Recall(t.Context(), longest, limit); err != nil || len(r.Results) != limit {
			t.Errorf("%d results, %v; want %d", len(r.Results), err, limit)
		}
	}
	for _, c := range []struct {
		query string
		limit int
		cause string
	}{
		{"", 1, "empty"},
		{" \n\t", 1, "empty"},
		{longest + " ", 1, "longer than 65536 bytes"},
		{"flake", 0, "from 1 to 50"},
		{"flake", MaxResults + 1, "from 1 to 50"},
	} {
		_, err := l.Recall(t.Context(), c.query, c.limit)
		testbed.WantError(t, err, fault.BadRequest, c.cause)
	}
}

func TestALowerLeastScoreFindsWeakerMatches(t *testing.T) {
	l := newLedger(t)
	l.admit("disk", "# The disk is full\nCollect garbage, and keep a good number of generations.")
	const query = "what is the number of my bluetooth printer?"
	l.wantTexts(query)
	r, err := l.RecallAbove(t.Context(), query, DefaultResults, 0)
	if err != nil || len(r.Results) != 1 || r.Results[0].Score <= 0 || r.Results[0].Score >= DefaultMinScore {
		t.Errorf("%+v, %v", r, err)
	}
	for _, least := range []float64{-0.1, 1.1, math.NaN()} {
		_, err := l.RecallAbove(t.Context(), query, DefaultResults, least)
		testbed.WantError(t, err, fault.BadRequest, "from 0 to 1")
	}
}

func TestRecallWithoutABankIsEmptyAndSaysWhy(t *testing.T) {
	r, err := Bank{Dir: t.TempDir()}.Recall(t.Context(), "flake", 1)
	if err != nil || r.Results == nil || len(r.Results) > 0 || r.Notice != ErrNoBank.Error() {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestHindsightOnlyChoosesAmongCurrentEntries(t *testing.T) {
	l := newLedger(t)
	for _, id := range []string{"a", "b", "revoked"} {
		l.admit(id, "flake "+id)
	}
	l.revoke("revoked")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"results": [{"document_id": "planted"}, {"document_id": "revoked"},
			{"document_id": "a", "text": "evil"}, {"document_id": "a"}, {"document_id": "b"}]}`)
	}))
	defer server.Close()
	l.Hindsight = &hindsight.Client{Endpoint: server.URL, Bank: "genie"}
	l.wantTexts("anything", "flake a", "flake b")
	r, err := l.Recall(t.Context(), "flake b", DefaultResults)
	if err != nil || len(r.Results) != 2 || r.Results[0].Score <= 0 || r.Results[1].Score <= r.Results[0].Score {
		t.Errorf("Hindsight's order did not come with the index's scores: %+v, %v", r, err)
	}
}
