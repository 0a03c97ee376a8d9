package main

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// addTools asks a worker for its MCP tools. The worker keeps its state in scratch, and may reach no host.
func (s surface) addTools(ctx context.Context, worker, scratch string) error {
	settings := filepath.Join(scratch, "genie.toml")
	if err := os.WriteFile(settings, []byte("[egress]\nallow = []\n"), 0o600); err != nil {
		return err
	}
	state := filepath.Join(scratch, "state")
	cmd := exec.CommandContext(ctx, worker, "mcp", "--thread", "t", "--config", settings, "--state", state)
	cmd.Stderr = os.Stderr
	client := mcp.NewClient(&mcp.Implementation{Name: "release"}, nil)
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: cmd}, nil)
	if err != nil {
		return err
	}
	defer session.Close()

	list, err := session.ListTools(ctx, nil)
	if err != nil {
		return err
	}
	// The client leaves the schemas as maps, so they go through JSON again.
	encoded, err := json.Marshal(list.Tools)
	if err != nil {
		return err
	}
	var tools []struct {
		Name                      string
		InputSchema, OutputSchema *openapi3.SchemaRef
	}
	if err := json.Unmarshal(encoded, &tools); err != nil {
		return err
	}
	for _, t := range tools {
		tool := s.offer("", "MCP tool "+t.Name)
		s.addSchema(s.offer(tool, "arguments"), request, t.InputSchema)
		s.addSchema(s.offer(tool, "result"), response, t.OutputSchema)
	}
	return nil
}
