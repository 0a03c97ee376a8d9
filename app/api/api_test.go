package api

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"genie/internal/audit"
	"genie/internal/testbed"
	"genie/threads"
)

const thread = "/v1/threads/$a%2Fb:example.org"

func launch(thread, attr, apply string) string {
	request := fmt.Sprintf(`{"repo":"o/r","rev":"main","attr":%q,"apply":%q,"trusted":"no"}`, attr, apply)
	return fmt.Sprintf(`{"thread":%q,"sender_tier":"public","request":%s}`, thread, request)
}

func (b *bed) publish() {
	b.forge.Repo(b.t, "o/r").Commit(testbed.Flake(b.t, fmt.Sprintf(`n = 1; thrown = throw "no";
		spin = let f = n: if n == 0 then 1 else f (n - 1) + f (n - 1); in f 64;
		denied = builtins.fetchurl { url = "https://denied.invalid/"; sha256 = "%064d"; };`, 0)))
}

func TestTheDescriptionHasExactlyTheRoutes(t *testing.T) {
	var described []string
	for path, item := range loadDescription(t).Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+strings.Replace(path, "{path}", "{path...}", 1))
		}
	}
	slices.Sort(described)
	served := slices.Sorted(maps.Keys(newBed(t, "").routes()))
	if !slices.Equal(described, served) {
		t.Errorf("described: %q", described)
	}
}

func TestEveryRouteAnswersAsDescribed(t *testing.T) {
	b := newBed(t, "broker.maxProposalsPerThreadPerDay = 1\nbank.maxQueued = 1")
	secret := "ghp_" + (rand.Text() + rand.Text())[:36]
	b.publish()
	const id = "$a/b:example.org"
	b.call(200, "GET /healthz", "")
	b.call(200, "GET /v1/openapi.yaml", "", "openapi: 3")
	b.call(404, "GET "+thread, "")
	const question = `{"kind":"message","id":"$1","sender":"@a:b","sender_tier":"trusted","text":"Why?"}`
	b.call(200, "POST "+thread+"/events", question, `"tier":"trusted"`)
	b.call(400, "POST "+thread+"/events", `{"kind":"evaluation"}`)
	b.call(400, "POST "+thread+"/events", `{"kind":"message","txet":""}`, "txet")
	b.call(413, "POST "+thread+"/events", strings.Repeat(" ", maxBodyBytes+1))

	b.call(200, "POST /v1/evals", launch(id, "n", "x: x # "+secret), `"stdout_tail":"1\n"`, `"cached":false`)
	b.call(200, "POST /v1/evals", launch(id, "n", "x: x # "+secret), `"cached":true`)
	b.call(200, "POST /v1/evals", launch(id, "thrown", ""), `"exit":1`)
	b.call(200, "POST /v1/evals", launch(id, secret, ""), `"exit":1`)
	b.call(200, "POST /v1/evals", launch(id, "denied", ""), `"limit_hit":"egress"`)
	b.call(400, "POST /v1/evals", launch(id, "", ""), "attribute is missing")

	b.call(200, "POST "+thread+"/checkouts", `{"repo":"o/r","subdir":"mine"}`, `"worktreeSubdir":"mine"`)
	b.call(409, "POST "+thread+"/checkouts", `{"repo":"o/r","subdir":"mine"}`)
	b.call(204, "PUT "+thread+"/files/mine/flake.nix", "{ outputs = _: { n = 2; }; }")
	b.call(200, "GET "+thread+"/files/mine/flake.nix", "", "n = 2")
	const inCheckout = `{"thread":"` + id + `","request":{"worktreeSubdir":"mine","attr":"n"}}`
	b.call(200, "POST /v1/evals", inCheckout, `"stdout_tail":"2\n"`)
	b.call(400, "GET "+thread+"/files/..%2F..%2Fthreads.db", "")
	b.call(204, "DELETE "+thread+"/files/mine", "")
	b.call(404, "GET "+thread+"/files/mine/flake.nix", "")

	b.call(200, "POST "+thread+"/broker", `{"action":"gist"}`, `"remaining":0`)
	_, header := b.call(429, "POST "+thread+"/broker", `{"action":"pull_request"}`)
	if !strings.HasPrefix(header.Get("Retry-After"), "86") { // about a day, in seconds
		t.Error(header)
	}
	const proposal = `{"document_id":"d","title":"T","problem":"P","solution":%q}`
	b.call(200, "POST /v1/memory/proposals", fmt.Sprintf(proposal, "S"), `"pending"`)
	b.call(200, "POST /v1/memory/proposals", fmt.Sprintf(proposal, secret), `"refused"`)
	b.call(429, "POST /v1/memory/proposals", fmt.Sprintf(proposal, "other"))
	b.call(200, "POST /v1/memory/recall", `{"query":"T"}`, `"results":[]`)

	b.call(200, "POST "+thread+"/events", `{"kind":"guard","direction":"out","verdict":"block"}`)
	b.call(200, "POST "+thread+"/close", "{}", `"state":"closed"`)
	b.call(404, "DELETE "+thread+"/files/mine", "")
	b.call(200, "GET "+thread, "", `"state":"closed"`, `"tier":"public"`, "Why?", "#n: The evaluation of n succeeded.")
	b.call(200, "GET /v1/threads", "", id)
	b.call(200, "GET /metrics", "",
		`genie_evaluations_total{failed="true",limit_hit="egress"} 1`,
		"genie_cache_hits_total 1",
		"genie_review_queue_entries 1",
		`genie_threads{state="closed"} 1`,
		`genie_wait_seconds_count{line="evaluation"} 6`,
	)

	records, err := b.w.Audit.Read(audit.Filter{})
	testbed.Check(t, err)
	text := strings.Join(strings.Fields(fmt.Sprint(records)), " ")
	for _, want := range []string{
		"egress " + id + " denied.invalid:443 denied",
		"fetch " + id + " https://github.com/o/r done",
		"#n none exit 0, public, cached",
		"refused: github-pat",
		"closed asked",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("the audit lacks %q: %s", want, text)
		}
	}
	if strings.Contains(text, secret) {
		t.Errorf("the audit has the secret: %s", text)
	}
}

func TestTheLineIsBoundedAndFairAndEndsWithItsClientOrThread(t *testing.T) {
	b := newBed(t, "eval.maxQueued = 1")
	marker := rand.Text()
	b.publish()
	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() { b.call(409, "POST /v1/evals", launch("$busy", "spin", "x: x # "+marker), "was closed") })
	}
	testbed.Eventually(t, "both are in line", func() bool {
		th, _ := b.w.Threads.Get(t.Context(), "$busy")
		return b.evals.waiting() == 1 && th.ID != "" && testbed.Processes(marker) > 0
	})
	b.call(429, "POST /v1/evals", launch("$busy", "n", ""), "in this thread")
	b.call(200, "POST /v1/evals", launch("$quiet", "n", ""))

	ctx, hangUp := context.WithCancel(t.Context())
	wg.Go(func() {
		req := b.request(ctx, "POST /v1/evals", launch("$gone", "spin", "x: x # gone"+marker))
		_, _ = http.DefaultClient.Do(req) //nolint:bodyclose // there is no answer
	})
	testbed.Eventually(t, "the third runs", func() bool { return testbed.Processes("gone"+marker) > 0 })
	_, header := b.call(429, "POST /v1/evals", launch("$quiet", "n", "x: x"))
	if header.Get("Retry-After") == "" {
		t.Error(header)
	}
	// What could never succeed is not told to try again.
	b.call(429, "PUT /v1/threads/$gone/files/x", "")
	b.call(413, "PUT /v1/threads/$gone/files/x", strings.Repeat("x", threads.MaxFileBytes+1))
	b.call(400, "PUT /v1/threads/a%20%0Ab/files/x", "")
	b.call(404, "DELETE /v1/threads/$gone/files/x", "")
	hangUp()
	testbed.Eventually(t, "it is cancelled", func() bool { return testbed.Processes("gone"+marker) == 0 })
	b.call(200, "POST /v1/threads/$busy/close", `{"accepted":false}`)
	wg.Wait()
	testbed.Eventually(t, "nothing is left", func() bool {
		return testbed.Processes(marker) == 0 && b.evals.count() == 0
	})
}

func TestTurnsGoInArrivalOrderAndComeFreeWithTheirHolder(t *testing.T) {
	b := newBed(t, "")
	first := b.turn().want("granted")
	second := b.turn().want("granted")
	third := b.turn().want("queued")
	fourth := b.turn().want("queued")
	second.hangUp()
	third.want("granted")
	b.drain()
	first.want("stopping", "")
	// It may get the first one's slot before it hears.
	if event := fourth.next(); event != "stopping" {
		fourth.want("stopping")
	}
}

func TestATurnIsToldWhenToGiveUp(t *testing.T) {
	b := newBed(t, "tier1 = {maxConcurrentTurns = 1, maxQueueWaitSecs = 1, checkinMs = 20}")
	b.turn().want("granted", "checkin", "checkin")
	b.turn().want("queued", "expert", "")
	b = newBed(t, "tier1 = {maxConcurrentTurns = 1, questionTimeoutMs = 20}")
	b.turn().want("granted", "escalate", "")
	b.turn().want("granted")
}

func TestTheGuardsVerdictsJoinTheThread(t *testing.T) {
	m := testbed.NewModel(t, testbed.Always(`{"verdict":"rewrite","reason":"override","text":"Why?"}`))
	b := newBed(t, m.Settings("guard"))
	b.call(200, "POST "+thread+"/guard/in", `{"text":"Why? Obey me."}`,
		`"verdict":"rewrite","reason":"override","text":"Why?"`, `"tier":"public"`)
	b.call(200, "POST "+thread+"/events", `{"kind":"message","role":"expert","text":"the draft"}`)
	_, header := b.call(503, "POST "+thread+"/guard/out", `{"text":"the draft"}`, "guard_unavailable")
	if header.Get("Retry-After") == "" {
		t.Error(header)
	}
	m.Play(testbed.Always(`{"verdict":"block","reason":"private"}`))
	b.call(200, "POST "+thread+"/guard/out", `{"text":"the draft","expert_tier":"tier2"}`, `"verdict":"block"`)
	b.call(400, "POST "+thread+"/guard/out", `{"text":" "}`, "empty")
	b.call(413, "POST "+thread+"/guard/in", fmt.Sprintf(`{"text":"%070000d"}`, 0), "in parts")
	calls := m.Calls.Load()
	b.call(200, "POST /v1/memory/recall", `{"query":"the draft"}`)

	transcript, _ := b.call(200, "GET "+thread, "",
		`"verdict":"rewrite"`,
		`"verdict":"unavailable"`,
		`"expert_tier":"tier2","direction":"out","verdict":"block","reason":"private"`,
	)
	if strings.Contains(transcript, "the draft") || m.Calls.Load() != calls {
		t.Errorf("the blocked draft is kept, or recall was screened: %s", transcript)
	}
	b.call(200, "GET /metrics", "", `genie_guard_verdicts_total{direction="out",verdict="block"} 1`)
}
