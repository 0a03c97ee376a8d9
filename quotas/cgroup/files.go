package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func readFields(dir, file string) ([]string, error) {
	b, err := os.ReadFile(filepath.Join(dir, file))
	return strings.Fields(string(b)), err
}

func readInt(dir, file string) (int64, error) {
	fields, err := readFields(dir, file)
	if err != nil {
		return 0, err
	}
	if len(fields) == 0 {
		return 0, fmt.Errorf("%s is empty", filepath.Join(dir, file))
	}
	return strconv.ParseInt(fields[0], 10, 64)
}

func write(dir, file, value string) error {
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}

// ceiling is a limit file and the most that it may say.
type ceiling struct {
	dir, file string
	atMost    int64
}

// readBack accepts a lower value, since the kernel rounds memory down to pages.
func readBack(ceilings ...ceiling) error {
	for _, c := range ceilings {
		got, err := readInt(c.dir, c.file)
		if err != nil {
			return fmt.Errorf("read back %s: %w", c.file, err)
		}
		if got < 0 || got > c.atMost {
			return fmt.Errorf("%s was set to %d but reads %d", c.file, c.atMost, got)
		}
	}
	return nil
}

// canLimitSwap reports whether the group has the swap limit file. Going
// without is an error only where there is swap to escape into.
func canLimitSwap(dir, file string) (bool, error) {
	_, err := os.Stat(filepath.Join(dir, file))
	if err == nil {
		return true, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return false, fmt.Errorf("sysinfo: %w", err)
	}
	if info.Totalswap > 0 {
		return false, &UnavailableError{
			Cause: errors.New("this host has swap but the kernel does not account for it, " +
				"so swap would extend the memory limit"),
			Remedy: "boot with swapaccount=1, or run swapoff -a",
		}
	}
	return false, nil
}
