package project_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"testing"

	"genie/internal/testbed"
)

// An if or switch may start with a statement only to name what it then tests.
// Anything else is a step that a reader who skims the conditions would miss.
func TestNoConditionHidesASideEffect(t *testing.T) {
	files := token.NewFileSet()
	for _, line := range goList(t, "-f", "{{.Dir}}", "genie/...") {
		paths, err := filepath.Glob(line[0] + "/*.go")
		testbed.Check(t, err)
		for _, path := range paths {
			file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
			testbed.Check(t, err)
			for node := range ast.Preorder(file) {
				if hidesSideEffect(node) {
					t.Errorf("%s: put the first statement on a line of its own", files.Position(node.Pos()))
				}
			}
		}
	}
}

func TestWhatCountsAsHidden(t *testing.T) {
	for statement, want := range map[string]bool{
		"if err := f(); err != nil {}":          false,
		"if t.n, err = f(); err != nil {}":      false,
		"switch n := f(); {}":                   false,
		"if t.done = err == nil; err == nil {}": true,
		"if n, err = f(); n > 0 {}":             true,
		"if n := f(); ready {}":                 true,
		"if n++; n > 1 {}":                      true,
		"if f(); ready {}":                      true,
		"switch n = f(); {}":                    true,
	} {
		expr, err := parser.ParseExpr("func() { " + statement + " }")
		testbed.Check(t, err)
		if got := slices.ContainsFunc(slices.Collect(ast.Preorder(expr)), hidesSideEffect); got != want {
			t.Errorf("%s: %t", statement, got)
		}
	}
}

func hidesSideEffect(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Init != nil && !namesWhatIsTested(node.Init, node.Cond)
	case *ast.SwitchStmt:
		assignment, ok := node.Init.(*ast.AssignStmt)
		return node.Init != nil && (!ok || assignment.Tok != token.DEFINE)
	}
	return false
}

func namesWhatIsTested(first ast.Stmt, condition ast.Expr) bool {
	assignment, ok := first.(*ast.AssignStmt)
	if !ok {
		return false
	}
	var names []string
	for _, left := range assignment.Lhs {
		names = append(names, types.ExprString(left))
	}
	if assignment.Tok != token.DEFINE {
		// Go's usual way to leave on an error is the one assignment that may outlast its if.
		return names[len(names)-1] == "err" && types.ExprString(condition) == "err != nil"
	}
	for node := range ast.Preorder(condition) {
		if name, ok := node.(*ast.Ident); ok && slices.Contains(names, name.Name) {
			return true
		}
	}
	return false
}
