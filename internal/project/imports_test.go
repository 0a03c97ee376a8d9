// Package project_test holds the repository as a whole to its own manual.
package project_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"genie/internal/testbed"
)

const top = "../.."

// goList runs go list, and returns the words of each line.
func goList(t *testing.T, args ...string) (lines [][]string) {
	t.Helper()
	listing := testbed.Run(t, exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...))
	for line := range strings.Lines(listing) {
		lines = append(lines, strings.Fields(line))
	}
	return lines
}

// floors reads the table of packages in the architecture page, and gives each package its row's number.
func floors(t *testing.T) map[string]int {
	t.Helper()
	page, err := os.ReadFile(top + "/docs/architecture.md")
	testbed.Check(t, err)
	_, section, _ := strings.Cut(string(page), "\n## Packages\n")
	section, _, _ = strings.Cut(section, "\n## ")
	floor := map[string]int{}
	firstCell, name := regexp.MustCompile(`(?m)^\|[^|]*\|`), regexp.MustCompile("`([^`]+)`")
	for row, cell := range firstCell.FindAllString(section, -1) {
		for _, match := range name.FindAllStringSubmatch(cell, -1) {
			floor["genie/"+match[1]] = row
		}
	}
	return floor
}

func TestImportsPointDownTheArchitecturePage(t *testing.T) {
	floor := floors(t)
	// The page has one row for all of internal, whose packages may use one another.
	entryOf := func(path string) string {
		if strings.HasPrefix(path, "genie/internal/") {
			return "genie/internal/*"
		}
		return path
	}
	unused := floors(t)
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "genie/...") {
		from := entryOf(line[0])
		if _, listed := floor[from]; !listed {
			t.Errorf("%s is not on the page", from)
		}
		delete(unused, from)
		for _, path := range line[1:] {
			to := entryOf(path)
			if path == "genie/internal/testbed" {
				t.Errorf("%s imports the testbed, which is for tests alone", line[0])
			}
			if strings.HasPrefix(to, "genie/") && to != from && floor[to] <= floor[from] {
				t.Errorf("%s imports %s, which is not below it", line[0], path)
			}
		}
	}
	for path := range unused {
		t.Errorf("the page lists %s, which does not exist", path)
	}
}

func TestEachProgramLinksOnlyItsOwnSide(t *testing.T) {
	for program, barred := range map[string][]string{
		// The worker runs strangers' code, so it must not be able to sign.
		"genie/cmd/genie-worker": {"genie/review/admit"},
		// The reviewer holds the key, so it must not be able to run or fetch anything of a stranger's.
		"genie/cmd/genie-bank-review": {
			"genie/eval", "genie/sandbox", "genie/mirrors", "genie/threads", "genie/quotas/cgroup", "genie/app/gate",
			"genie/app/agent", "genie/app/worker", "genie/review/model", "github.com/minio/minio-go",
		},
	} {
		for _, line := range goList(t, "-deps", program) {
			within := func(prefix string) bool { return strings.HasPrefix(line[0]+"/", prefix+"/") }
			if slices.ContainsFunc(barred, within) {
				t.Errorf("%s links %s", program, line[0])
			}
		}
	}
}
