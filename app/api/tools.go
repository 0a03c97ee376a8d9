package api

import (
	"cmp"
	"context"
	"net/http"

	"genie/app/worker"
	"genie/internal/threadid"
	"genie/threads"
)

// tool serves one of the worker's operations in a thread, with the arguments and the answer of the MCP tool.
func tool[In, Out any](s *Server, operation func(context.Context, worker.Caller, In) (Out, error)) handler {
	return takes(func(r *http.Request, in In) (out Out, err error) {
		c := worker.Caller{Thread: r.PathValue("id"), Tier: threads.Tier(r.URL.Query().Get("sender_tier"))}
		if err := cmp.Or(threadid.Check(c.Thread), c.Tier.Check()); err != nil {
			return out, err
		}
		return inLine(r.Context(), s.evals, senderOf(r), c.Thread, func(ctx context.Context) (Out, error) {
			return operation(ctx, c, in)
		})
	})
}

func senderOf(r *http.Request) string { return r.URL.Query().Get("sender") }
