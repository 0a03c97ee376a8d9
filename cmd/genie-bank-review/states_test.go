package main

import (
	"bytes"
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"genie/internal/testbed"
	"genie/quotas/cgroup"
)

// stored is a state directory as a release left it; scripts/state-fixture says what is in it.
type stored struct {
	t   *testing.T
	dir string
}

func unpack(t *testing.T, archive string) stored {
	t.Helper()
	dir := testbed.Write(t, t.TempDir(), testbed.Files{
		"genie.toml": "egress.allow = []",
		"rejected.json": `{"document_id": "rejected", "title": "About rejected", ` +
			`"problem": "A flake fails.", "solution": "The rejected words."}`,
	})
	testbed.Run(t, exec.CommandContext(t.Context(), "tar", "-xzf", archive, "-C", dir))
	return stored{t: t, dir: dir}
}

// want runs a command line, whose output must match the pattern. It returns the pattern's last group.
func (s stored) want(status int, line, pattern string) string {
	s.t.Helper()
	args := strings.Fields(line)
	cmd := exec.CommandContext(s.t.Context(), bin+"/"+args[0], args[1:]...)
	cmd.Dir = s.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GENIE_STATE_DIR=state", "GENIE_CONFIG=genie.toml", "XDG_CONFIG_HOME=" + s.dir,
	}
	out, _ := cmd.CombinedOutput()
	match := regexp.MustCompile(`(?s)` + pattern).FindSubmatch(out)
	if cmd.ProcessState.ExitCode() != status || match == nil {
		s.t.Fatalf("%s: %s, want %d with %s:\n%s", line, cmd.ProcessState, status, pattern, out)
	}
	return string(match[len(match)-1])
}

func TestWhatEveryReleaseStoredOpensWhole(t *testing.T) {
	_, err := cgroup.Own(t.Context()) // on v2 this makes room for the worker's groups
	testbed.Check(t, err)
	archives, _ := filepath.Glob("testdata/states/*.tar.gz")
	if len(archives) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, archive := range archives {
		s := unpack(t, archive)
		s.want(0, "genie-worker threads list", `closed: asked +public +3 .*\$closed\nopen +trusted +1 .*\$open`)
		s.want(0, "genie-worker threads show $closed", `A question.*An answer.*broker gist`)
		s.want(0, "genie-worker mirrors list", `https://github.com/o/r`)
		rev := s.want(0, "genie-worker audit --kind evaluation", `rev=(\w{40})`)
		s.want(0, "genie-worker eval github:o/r/"+rev+"#n --no-cache", `^42\n$`)
		const launch = `{"thread": "$closed", "request": {"worktreeSubdir": "r", "attr": "n"}}`
		testbed.Write(t, s.dir, testbed.Files{"launch.json": launch})
		s.want(0, "genie-worker eval --request launch.json", `"42\\n".*`+rev)

		s.want(0, "genie-worker memory recall flake --json", `^\{"results":\[\{"document_id":"kept"[^}]*\}\]`)
		s.want(1, "genie-worker memory propose rejected.json", `already-rejected`)
		s.want(0, "genie-bank-review verify", `sound`)
		s.want(0, "genie-bank-review rekey --lost new.key", ``)
		id := s.want(0, "genie-bank-review list --json", `"id":"(\w{64})"`)
		s.want(0, "genie-bank-review --key-file new.key approve "+id, `approved`)
		s.want(0, "genie-bank-review --key-file new.key list --bank", `kept.*pending`)
	}
}

func TestOriginsOutcomesAndSummariesStayReadable(t *testing.T) {
	s := unpack(t, "testdata/states/0.1.0+origins.tar.gz")
	s.want(0, "genie-worker threads show $barred", `summary refused: private-marker in solution at line 1`)
	id := s.want(0, "genie-worker threads show $accepted", `summary pending: (\w{64})`)
	const origin = `"origin":\{"question":"[^"]*did not pass[^"]*Why does it fail\?","answer":"Define it.",` +
		`"proof":"proved"`
	s.want(0, "genie-bank-review show --json "+id, `undefined variable 'typo'.*`+origin)
	s.want(0, "genie-bank-review reject "+id, `rejected`)
	s.want(0, "genie-worker threads show $accepted", `summary rejected`)

	// The stored outcomes still prove the fix, for an entry that is proposed now.
	const proposal = `{"document_id": "d", "title": "T", "problem": "P", "solution": "S", "thread": "$accepted"}`
	testbed.Write(t, s.dir, testbed.Files{"new.json": proposal})
	id = s.want(0, "genie-worker memory propose new.json", `pending (\w{64})`)
	s.want(0, "genie-bank-review show --json "+id, origin)
}

func TestAThreadOfTheFirstReleaseCanBeAcceptedAndItsProofIsUnknown(t *testing.T) {
	s := unpack(t, "testdata/states/0.1.0.tar.gz")
	id := s.want(0, "genie-worker threads close $closed --accepted", `summary pending: (\w{64})`)
	s.want(0, "genie-bank-review show --json "+id, `"question":"A question.","answer":"An answer."`)

	const proposal = `{"document_id": "d", "title": "T", "problem": "P", "solution": "S", "thread": "$open"}`
	testbed.Write(t, s.dir, testbed.Files{"new.json": proposal})
	id = s.want(0, "genie-worker memory propose new.json", `pending (\w{64})`)
	s.want(0, "genie-bank-review show --json "+id, `"proof":"unknown".*earlier release`)
}

func TestAStoreFromANewerReleaseIsRefusedUntouched(t *testing.T) {
	for pattern, line := range map[string]string{
		"threads/threads.db":        "genie-worker threads list",
		"mirrors/index.db":          "genie-worker mirrors maintain",
		"eval/inputs/index.db":      "genie-worker eval o/r#n",
		"bank/bank.db":              "genie-worker memory recall flake",
		"recall/seen.json":          "genie-worker memory recall flake",
		"mirrors/data/*/genie.json": "genie-worker mirrors maintain",
		"queue/decided/*.json":      "genie-worker memory propose rejected.json",
		"queue/*.json":              "genie-bank-review reject ID",
	} {
		s := unpack(t, "testdata/states/0.1.0.tar.gz")
		files, _ := filepath.Glob(s.dir + "/state/" + pattern)
		before := map[string][]byte{}
		for _, file := range files {
			before[file] = advance(t, file)
		}
		s.want(4, strings.Replace(line, "ID", filepath.Base(files[0])[:4], 1), `newer release`)
		for file, data := range before {
			if after, _ := os.ReadFile(file); !bytes.Equal(after, data) {
				t.Errorf("%s was changed", file)
			}
		}
	}
}

// advance gives a file a format from the future, and returns its bytes.
func advance(t *testing.T, file string) []byte {
	t.Helper()
	if strings.HasSuffix(file, ".db") {
		db, err := sql.Open("sqlite3", file)
		testbed.Check(t, err)
		_, err = db.ExecContext(t.Context(), "PRAGMA user_version = 99")
		testbed.Check(t, err)
		testbed.Check(t, db.Close())
	}
	data, err := os.ReadFile(file)
	testbed.Check(t, err)
	if strings.HasSuffix(file, ".json") {
		data = regexp.MustCompile(`"format": ?\d+`).ReplaceAll(data, []byte(`"format":99,"novelty":1`))
		testbed.Check(t, os.WriteFile(file, data, 0o644))
	}
	return data
}
