package quotas

import (
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"genie/internal/testbed"
)

// The kernel is the model: the same steps are taken in a second file, where each holder has a descriptor of its own.
func TestHoldersWhoShareADescriptorExcludeEachOtherAsTheKernelWould(t *testing.T) {
	testbed.Seed(t)
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		const holders, bytes = 4, 3
		open := func(process int, name string) lockFile {
			l, err := openLockFile(inProcess(process, filepath.Join(dir, name)))
			if err != nil {
				t.Fatal(err)
			}
			return l
		}
		var shared, model [holders]lockFile
		join := func(i int) { shared[i], model[i] = open(i/3, "shared"), open(i, "model") }
		leave := func(i int) {
			shared[i].close()
			model[i].close()
		}
		for i := range holders {
			join(i)
			defer leave(i)
		}
		holder, offset := rapid.IntRange(0, holders-1), rapid.Int64Range(0, bytes-1)
		t.Repeat(map[string]func(*rapid.T){
			"try": func(t *rapid.T) {
				i, at := holder.Draw(t, "holder"), offset.Draw(t, "offset")
				kind := rapid.SampledFrom([]int16{unix.F_RDLCK, unix.F_WRLCK, unix.F_UNLCK}).Draw(t, "kind")
				got, err := shared[i].try(kind, at)
				if want, _ := model[i].try(kind, at); got != want || err != nil {
					t.Fatalf("got %t, %v", got, err)
				}
			},
			"close": func(t *rapid.T) {
				i := holder.Draw(t, "holder")
				leave(i)
				join(i)
			},
			"": func(t *rapid.T) {
				for i := range holders {
					got, err := shared[i].count(0, bytes, bytes)
					if want, _ := model[i].count(0, bytes, bytes); got != want || err != nil {
						t.Fatalf("holder %d sees %d bytes locked, not %d: %v", i, got, want, err)
					}
				}
			},
		})
	})
}
