// Package mcp declares the worker's tools to a model, over MCP.
//
// The thread, the sender and the tier are fixed when the server is made. No tool has an
// argument for them, names a path on the host, raises a limit or admits a memory.
//
// Like all of app, it is the programs' own and is not offered as a library.
package mcp

import (
	"context"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"genie/app/worker"
	"genie/internal/audit"
	"genie/internal/fault"
	"genie/internal/printable"
	"genie/internal/progress"
	"genie/internal/waiting"
	"genie/threads"
)

// maxMessageBytes leaves room for the longest argument with every character escaped.
const maxMessageBytes = 1 << 20

// Tools are one thread's.
type Tools struct {
	Worker *worker.Worker
	Thread string
	Sender string // for taking turns; if empty, the thread stands for one
	Tier   threads.Tier
}

// Serve answers on stdin and stdout until the client hangs up.
func (t Tools) Serve(ctx context.Context, version string) error {
	s := sdk.NewServer(&sdk.Implementation{Name: "genie-worker", Version: version}, nil)
	s.AddReceivingMiddleware(cancelWith(ctx))
	t.declare(s)
	err := s.Run(ctx, &sdk.StdioTransport{MaxLineLength: maxMessageBytes})
	if err != nil && ctx.Err() == nil {
		return fault.BadRequest.Errorf("the client's message cannot be read: %w; "+
			"each line on stdin must be one JSON-RPC message of at most %d MiB", err, maxMessageBytes>>20)
	}
	return err
}

// cancelWith ends the calls under way when ctx ends. The SDK by itself would wait for them.
func cancelWith(ctx context.Context) sdk.Middleware {
	return func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(call context.Context, method string, req sdk.Request) (sdk.Result, error) {
			call, cancel := context.WithCancel(call)
			defer cancel()
			stop := context.AfterFunc(ctx, cancel)
			defer stop()
			return next(call, method, req)
		}
	}
}

// declaration is what a model is told of a tool, apart from its arguments.
type declaration struct {
	name, description string
	readOnly          bool
	destructive       bool     // it may replace or remove what the thread has
	without           []string // arguments of its type that it does not take
}

func (t Tools) declare(s *sdk.Server) {
	t.declareQuestions(s)
	add(t, s, t.clone, declaration{
		name: "clone",
		description: "Check one commit of a public repository, or the asker's pasted files, out into this thread's " +
			"own checkouts, to read, edit, diff, and evaluate by worktreeSubdir. " +
			"A link to a folder or file gives the whole repository: " +
			"for a flake in a folder, add /FOLDER to worktreeSubdir.",
	})
	t.declareFiles(s)
	t.declareMemory(s)
}

// add declares a tool whose every call is in the audit record.
func add[In, Out any](t Tools, s *sdk.Server, call func(context.Context, In) (Out, error), d declaration) {
	tool := &sdk.Tool{
		Name:        d.name,
		Description: d.description,
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: d.readOnly, DestructiveHint: new(d.destructive)},
	}
	if len(d.without) > 0 {
		tool.InputSchema = schemaWithout[In](d.without)
	}
	sdk.AddTool(s, tool, func(ctx context.Context, r *sdk.CallToolRequest, in In) (*sdk.CallToolResult, Out, error) {
		screened := t.screens(d.name)
		ctx, stop := notifying(audit.InThread(ctx, t.Thread), r, screened)
		defer stop()
		out, err := call(waiting.For(ctx, t.Sender, t.Thread), in)
		t.Worker.Audit.Note(ctx, audit.ToolCall, d.name, audit.Outcome(err), "")
		if screened {
			out, err = screen(ctx, t.Worker, d.name, out, err)
		}
		if err != nil {
			return nil, out, err
		}
		result, err := asText(out)
		return result, out, err
	})
}

func schemaWithout[In any](names []string) *jsonschema.Schema {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		panic(err) // as the SDK does for a type that has no schema
	}
	for _, name := range names {
		delete(schema.Properties, name)
	}
	schema.PropertyOrder = slices.DeleteFunc(schema.PropertyOrder, func(name string) bool {
		return slices.Contains(names, name)
	})
	return schema
}

// notifying sends a call's progress to a client that has given a token for it.
func notifying(ctx context.Context, r *sdk.CallToolRequest, screened bool) (_ context.Context, stop func()) {
	token := r.Params.GetProgressToken()
	if token == nil {
		return ctx, func() {}
	}
	sent := 0.0
	return progress.Relay(ctx, progress.Usual, func(text string) {
		if screened {
			text = "working" // a step may name what a stranger chose, and is not worth a review
		}
		sent++
		step := &sdk.ProgressNotificationParams{ProgressToken: token, Progress: sent, Message: text}
		_ = r.Session.NotifyProgress(ctx, step) // a client that has gone cancels the call
	})
}

// asText is the SDK's own text for an answer, but with <, > and & as they are, so that a model can copy code from it.
func asText[Out any](out Out) (*sdk.CallToolResult, error) {
	var text strings.Builder
	err := printable.JSON(&text, out)
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: strings.TrimSpace(text.String())}}}, err
}

type checkout struct {
	WorktreeSubdir string `json:"worktreeSubdir"`
	Rev            string `json:"rev"`
}

func (t Tools) clone(ctx context.Context, in worker.CloneArguments) (checkout, error) {
	c, err := t.Worker.Clone(ctx, t.caller(), in)
	if err != nil {
		return checkout{}, err
	}
	return checkout{WorktreeSubdir: c.WorktreeSubdir, Rev: c.Rev}, nil
}
