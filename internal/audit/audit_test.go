package audit

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestTheRecordIsBoundedAndKeepsTheNewest(t *testing.T) {
	l := &Log{Dir: t.TempDir(), MaxBytes: 64 << 10, Warn: func(err error) { t.Error(err) }}
	var wg sync.WaitGroup
	for writer := range 4 {
		wg.Go(func() {
			for n := range 500 {
				l.Note(InThread(t.Context(), fmt.Sprint("$", writer)), Fetch, fmt.Sprint(n), "done", "")
			}
		})
	}
	wg.Wait()
	before := time.Now()
	l.Note(InThread(t.Context(), "$0"), Egress, strings.Repeat("\n\x00", 1<<20), "denied", "")

	var size int64
	files, _ := os.ReadDir(l.Dir)
	for _, f := range files {
		info, _ := f.Info()
		size += info.Size()
	}
	all, err := l.Read(Filter{})
	if err != nil || size > l.MaxBytes || size < l.MaxBytes/2 || all[len(all)-2].Subject != "499" {
		t.Fatalf("%d bytes, %d records, %v", size, len(all), err)
	}
	for filter, want := range map[Filter]int{
		{Kind: "EGRESS"}:              1,
		{Since: before}:               1,
		{Until: before}:               len(all) - 1,
		{Thread: "$1", Since: before}: 0,
	} {
		if got, _ := l.Read(filter); len(got) != want {
			t.Errorf("%+v picks %d, want %d", filter, len(got), want)
		}
	}
}
