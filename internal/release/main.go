// Command release lists what a released tree offered to other programs and the current one does not:
// commands, flags, routes, MCP tools and settings. It is the part of .ci/check-release that apidiff cannot do.
//
//	release RELEASED_TREE CURRENT_TREE
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: release RELEASED_TREE CURRENT_TREE")
	}
	released, err := describe(context.Background(), os.Args[1])
	if err != nil {
		log.Fatalf("the released tree: %v", err)
	}
	current, err := describe(context.Background(), os.Args[2])
	if err != nil {
		log.Fatalf("the current tree: %v", err)
	}
	breaks := compare(released, current)
	for _, line := range breaks {
		fmt.Println(line)
	}
	if len(breaks) > 0 {
		os.Exit(1)
	}
}

// describe builds a tree's programs, and reads its whole surface.
func describe(ctx context.Context, tree string) (surface, error) {
	s := newSurface()
	scratch, err := os.MkdirTemp("", "release")
	if err != nil {
		return s, err
	}
	defer os.RemoveAll(scratch)

	if _, err := output(ctx, "go", "build", "-C", tree, "-o", scratch, "./cmd/..."); err != nil {
		return s, err
	}
	worker := filepath.Join(scratch, "genie-worker")
	for _, program := range []string{worker, filepath.Join(scratch, "genie-bank-review")} {
		if err := s.addCommand(ctx, "", program); err != nil {
			return s, err
		}
	}
	if err := s.addTools(ctx, worker, scratch); err != nil {
		return s, fmt.Errorf("listing the MCP tools: %w", err)
	}
	if err := s.addRoutes(filepath.Join(tree, "app/api/openapi.yaml")); err != nil {
		return s, fmt.Errorf("reading the OpenAPI description: %w", err)
	}
	if err := s.addSettings(ctx, tree); err != nil {
		return s, fmt.Errorf("reading the settings' keys: %w", err)
	}
	return s, nil
}

func output(ctx context.Context, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...) //nolint:gosec // go, or a program just built
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return string(out), nil
}
