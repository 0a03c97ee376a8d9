package eval_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"genie/eval"
	"genie/sandbox/egress"
)

// This evaluates the flake in examples/flake, on a host that has nix, git and bubblewrap.
func Example() {
	ctx := context.Background()
	state, err := os.MkdirTemp("", "example-")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(state)

	// This allows no host. To evaluate a repository, name its forge: egress.NewPolicy("github.com").
	policy, err := egress.NewPolicy()
	if err != nil {
		log.Panic(err)
	}
	// Every option that is left out has its default.
	evaluator, err := eval.Open(ctx, eval.Options{Dir: state, Egress: policy})
	if err != nil {
		log.Panic(err)
	}
	defer evaluator.Close()

	flake := eval.Source{Dir: "../examples/flake"}
	for _, request := range []eval.Request{
		{Source: flake, Attr: "greeting", Apply: "builtins.substring 0 5"},
		{Source: flake, Attr: "spin", Timeout: time.Second},
		{Source: eval.Source{Dir: "../examples"}, Attr: "greeting"},
	} {
		report, err := evaluator.Evaluate(ctx, request)
		switch {
		case eval.KindOf(err) == eval.BadRequest:
			fmt.Println("bad request:", err)
		case err != nil:
			log.Panic(err)
		case report.Result.Exit == 0:
			fmt.Print(report.Result.StdoutTail)
		default:
			fmt.Printf("%s: %s\n", report.Result.LimitHit, report.Finding)
		}
	}
	// Output:
	// "Hello"
	// timeout: The evaluation of spin was stopped at the time limit of 1s.
	// bad request: there is no flake.nix in "../examples"
}
