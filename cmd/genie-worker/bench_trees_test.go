package main

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"genie/internal/testbed"
)

// packagePath puts two files in a folder, as nixpkgs does.
func packagePath(n int) string { return fmt.Sprintf("pkgs/%d/%d/%d.nix", n/2%500, n/2, n) }

// packageSet starts a commit of so many files. Its flake's n is that of package 42.
func (h history) packageSet(files int) {
	h.commit()
	h.file("flake.nix", fmt.Sprintf("{ outputs = _: { n = (import ./%s).n; }; }", packagePath(42)))
	for n := range files - 1 {
		h.file(packagePath(n), packageText(n))
	}
}

// blocksUsed is what the file system has given to the folders, counting a file with several links once.
func blocksUsed(b *testing.B, dirs ...string) (bytes int64) {
	b.Helper()
	seen := map[uint64]bool{}
	count := func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		var st syscall.Stat_t
		if err := syscall.Lstat(path, &st); err != nil {
			return err
		}
		if !seen[st.Ino] {
			bytes += st.Blocks * 512
		}
		seen[st.Ino] = true
		return nil
	}
	for _, dir := range dirs {
		testbed.Check(b, filepath.WalkDir(dir, count))
	}
	return bytes
}

func sizeRatio(b *testing.B, what string, size, against int64, most float64) {
	b.Helper()
	r := float64(size) / float64(against)
	from := fmt.Sprintf("%d MiB / %d MiB", size>>20, against>>20)
	testbed.Figure(b, what, fmt.Sprintf("%.2f", r), from, fmt.Sprintf("at most %g", most), r <= most)
}

func (s *service) mustCall(b *testing.B, route, body string) string {
	b.Helper()
	status, answer := s.call(route, body)
	if status >= http.StatusBadRequest {
		b.Fatalf("%s: %s", route, answer)
	}
	return answer
}

func (s *service) wantNumber(b *testing.B, launch string, n int) {
	b.Helper()
	if answer := s.mustCall(b, "POST /v1/evals", launch); !strings.Contains(answer, fmt.Sprintf(`"%d\n"`, n)) {
		b.Fatalf("want %d: %s", n, answer)
	}
}

func middle(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// The nearby revision changes one file in a hundred, which is about a day of nixpkgs.
func BenchmarkNearbyRevision(b *testing.B) {
	const files, changed, runs = 50_000, 500, 3
	h := benchHost(b)
	dep := h.forge.Repo(b, "o/dep")
	importHistory(b, dep, func(git history) {
		git.packageSet(files)
		git.commit()
		for i := range changed {
			git.file(packagePath(42+i*(files/changed)), packageText(files+i))
		}
	})
	dep.Git("repack", "-adq")
	uses := func(name, rev string) (request string) {
		id := dep.Git("rev-parse", rev)
		flake := testbed.Flake(b, "n = dep.n;", testbed.GitHubNode("dep", "o/dep", id, dep.ArchiveHash(id)))
		return launch("$"+name, "o/"+name, h.forge.Repo(b, "o/"+name).Commit(flake), "n", "")
	}
	first, nearby := uses("first", "main~"), uses("nearby", "main")
	settings, err := os.ReadFile(h.dir + "/settings.toml")
	testbed.Check(b, err)

	var firstTimes, nearbyTimes []time.Duration
	var firstBytes, nearbyBytes int64
	for range runs {
		h.dir = testbed.Write(b, b.TempDir(), testbed.Files{"settings.toml": string(settings)})
		s := h.serve(h.command("serve"))
		// What only a worker's first evaluation does is no cost of the first revision.
		warmUp := h.forge.Repo(b, "o/warm-up").Commit(testbed.Flake(b, fmt.Sprintf("n = 1; dir = %q;", h.dir)))
		s.wantNumber(b, launch("$warm-up", "o/warm-up", warmUp, "n", ""), 1)
		disk := func() int64 { return blocksUsed(b, h.state("eval/inputs/data"), h.state("mirrors/data")) }
		before := disk()
		firstTimes = append(firstTimes, testbed.Cold(func() { s.wantNumber(b, first, 42) }))
		firstBytes = disk() - before
		nearbyTimes = append(nearbyTimes, testbed.Cold(func() { s.wantNumber(b, nearby, files) }))
		nearbyBytes = disk() - before - firstBytes
	}
	testbed.Ratio(b, "nearby revision / first revision, time", middle(nearbyTimes), middle(firstTimes), 0, 0.5)
	sizeRatio(b, "nearby revision / first revision, disk", nearbyBytes, firstBytes, 0.4)
}

// The worker's time includes the edit, which goes through the socket too.
func BenchmarkEditedCheckout(b *testing.B) {
	const files, runs = 20_000, 5
	h := benchHost(b)
	importHistory(b, h.forge.Repo(b, "o/r"), func(git history) { git.packageSet(files) })
	s := h.serve(h.command("serve"))
	s.mustCall(b, "POST /v1/threads/$t/checkouts", `{"repo":"o/r"}`)
	checkouts, err := filepath.Glob(h.state("threads/checkouts/*/r"))
	testbed.Check(b, err)
	nix := testbed.NewNix(b)

	n := 100
	edit := func() {
		n++
		text := strings.Replace(packageText(42), "n = 42;", fmt.Sprintf("n = %d;", n), 1)
		s.mustCall(b, "PUT /v1/threads/$t/files/r/"+packagePath(42), text)
		s.wantNumber(b, `{"thread":"$t","request":{"worktreeSubdir":"r","attr":"n"}}`, n)
	}
	plain := func() {
		if got := nix.Run("eval", "git+file://"+checkouts[0]+"?shallow=1#n"); got != fmt.Sprint(n) {
			b.Fatalf("plain Nix gives %q, want %d", got, n)
		}
	}
	disk := func() int64 { return blocksUsed(b, h.state("eval/inputs/data")) }
	first := testbed.Medians(1, testbed.Cold, edit, plain)
	afterFirst := disk()
	later := testbed.Medians(runs, testbed.Cold, edit, plain)
	questions := 0
	followUp := func() {
		questions++
		const request = `{"thread":"$t","request":{"worktreeSubdir":"r","attr":"n","apply":"n: n + %d"}}`
		s.wantNumber(b, fmt.Sprintf(request, questions), n+questions)
	}
	unedited := testbed.Medians(runs, testbed.Timed, followUp, plain)
	testbed.Ratio(b, "a checkout's first edit / plain Nix", first[0], first[1], 0, 1)
	testbed.Ratio(b, "a later edit / plain Nix", later[0], later[1], 0, 1)
	testbed.Ratio(b, "a question with no further edit / plain Nix", unedited[0], unedited[1], 0, 0.25)
	sizeRatio(b, "prepared trees after six edits / after one", disk(), afterFirst, 1.01)
}
