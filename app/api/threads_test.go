package api

import (
	"crypto/rand"
	"testing"

	"genie/internal/testbed"
	"genie/review"
)

func TestRootLearnsWhatBecameOfASummaryAndCannotForgeItsProof(t *testing.T) {
	b := newBed(t, "")
	const thread = "/v1/threads/$t"
	b.call(200, "POST "+thread+"/events", `{"kind": "message", "text": "How do I fetch a private input?"}`)
	b.call(400, "POST "+thread+"/events", `{"kind": "evaluation", "text": "It succeeded."}`, "only the worker")
	b.call(400, "POST "+thread+"/events", `{"kind": "message", "text": "T", "outcome": {"ok": true}}`, "outcome")
	b.call(200, "POST /v1/evals", `{"thread": "$t", "request": {"expr": "throw \"no\""}}`)
	b.call(200, "GET "+thread, "", `"outcome":{"ok":false`)

	const proposal = `{"document_id": "d", "title": "T", "problem": "P", "solution": "S", "thread": "$t"`
	b.call(400, "POST /v1/memory/proposals", proposal+`, "origin": {"proof": "proved"}}`, "origin")
	b.call(200, "POST /v1/memory/proposals", proposal+"}", "pending")
	l, err := b.w.Memory.Queue.List()
	testbed.Check(t, err)
	if o := l.Entries[0].Origin; o.Proof != review.Failing || o.Question != "How do I fetch a private input?" {
		t.Errorf("%+v", o)
	}

	token := "ghp_" + (rand.Text() + rand.Text())[:36]
	b.call(200, "POST "+thread+"/events", `{"kind": "message", "role": "genie", "text": "Use `+token+`"}`)
	b.call(200, "POST "+thread+"/close", `{"accepted": true}`, `"summary":{"status":"waiting"}`)
	testbed.Check(t, b.w.Distiller.One(t.Context(), "$t"))
	const refused = `"summary":{"status":"refused","refusals":[{"rule":"github-pat","field":"solution","line":1}]}`
	b.call(200, "GET "+thread, "", refused)
	b.call(200, "GET /v1/threads", "", refused)
}
