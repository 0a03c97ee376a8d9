package inputs

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"genie/internal/testbed"
)

func TestAFullDiskIsToldAsSuch(t *testing.T) {
	const variable = "GENIE_TEST_SMALL_DISK"
	disk := os.Getenv(variable)
	if disk == "" {
		// The test runs again where it may mount a disk of its own.
		const script = `mount -t tmpfs -o size=8m none "$` + variable + `" && exec "$0" -test.run "$1" >&2`
		cmd := exec.CommandContext(t.Context(), "unshare", "-rm", "sh", "-c", script, os.Args[0], t.Name())
		cmd.Env = append(os.Environ(), variable+"="+t.TempDir())
		testbed.Run(t, cmd)
		return
	}
	t.Setenv("TMPDIR", disk)
	s := newSite(t, 64*mebibyte)
	large := member{"t/a", testbed.Noise(1, 9*mebibyte)}
	tarball := s.serve("/a.tar", page{body: tarOf(t, nil, large)})
	zipped := s.serve("/a.zip", page{body: zipOf(t, nil, large)})
	small := s.serve("/small", page{body: []byte("1")})
	wantFull := func(url string, unpack bool) {
		t.Helper()
		if _, err := s.lock(t, url, unpack); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("%s: %v", url, err)
		}
	}
	wantFull(tarball, true)
	wantFull(zipped, true)
	wantFull(zipped, false)
	// With no room at all, it is the index that fails first.
	filler := disk + "/filler"
	if err := os.WriteFile(filler, []byte(large.content), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	wantFull(small, false)
	testbed.Check(t, os.Remove(filler))
	_, err := s.lock(t, small, false)
	testbed.Check(t, err)
	wantTidy(t, s.Store, 1)
}
