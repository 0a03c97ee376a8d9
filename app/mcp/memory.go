package mcp

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"genie/review"
)

func (t Tools) declareMemory(s *sdk.Server) {
	add(t, s, t.Worker.Recall, declaration{
		name: "recall",
		description: "Search the answers that a person has approved, the most relevant first. " +
			"No result means that none fits. A result is right for its own problem: check that it is the asker's.",
		readOnly: true,
	})
	add(t, s, t.propose, declaration{
		name: "propose",
		description: "Queue a solved problem for a person to review. " +
			"It cannot be recalled until they approve it. Leave out secrets.",
	})
}

type proposeArguments struct {
	DocumentID      string   `json:"document_id"                jsonschema:"a kebab-case name; that of an approved entry proposes to replace it"`
	Title           string   `json:"title"                      jsonschema:"one line"`
	Problem         string   `json:"problem"                    jsonschema:"the symptom and its cause"`
	Solution        string   `json:"solution"                   jsonschema:"what to do"`
	DiagnosticSteps []string `json:"diagnostic_steps,omitempty" jsonschema:"how to confirm that it is this problem"`
	Tags            []string `json:"tags,omitempty"`
}

func (t Tools) propose(ctx context.Context, in proposeArguments) (review.Receipt, error) {
	return t.Worker.Propose(ctx, review.Proposal{
		DocumentID: in.DocumentID, Title: in.Title, Problem: in.Problem, Solution: in.Solution,
		DiagnosticSteps: in.DiagnosticSteps, Tags: in.Tags, Thread: t.Thread,
	})
}
