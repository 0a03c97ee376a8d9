package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"genie/internal/testbed"
)

// ownGroups are the cgroups of one worker process. Other tests make theirs in the same folder.
type ownGroups struct{ dir, prefix string }

func procFiles(name string) []string {
	files, _ := filepath.Glob("/proc/[0-9]*/" + name) // the pattern is well formed
	return files
}

// readProc gives nothing for a process that has ended.
func readProc(file string) string {
	data, _ := os.ReadFile(file)
	return string(data)
}

// children has the arguments of each child of a process. One that has not been reaped has none.
func children(pid int) (commands [][]string) {
	for _, status := range procFiles("status") {
		if strings.Contains(readProc(status), fmt.Sprintf("\nPPid:\t%d\n", pid)) {
			command := strings.TrimSuffix(readProc(filepath.Dir(status)+"/cmdline"), "\x00")
			commands = append(commands, strings.Split(command, "\x00"))
		}
	}
	return commands
}

// groups learns how the service names its cgroups from the arguments of its guardian.
func (s *soak) groups() ownGroups {
	for _, args := range children(s.service.Load().Process.Pid) {
		if i := slices.Index(args, "genie-guardian"); i >= 0 {
			return ownGroups{dir: args[i+1], prefix: args[i+2]}
		}
	}
	s.t.Fatalf("the service has no guardian, or has died:\n%s", lastBytes(s.service.Load().logged()))
	return ownGroups{}
}

func lastBytes(log string) string { return log[max(0, len(log)-4000):] }

func (g ownGroups) left() []string {
	groups, _ := filepath.Glob(filepath.Join(g.dir, g.prefix+"*")) // the prefix has only letters, digits and dashes
	return groups
}

// inhabited is true while a process lives in one of the groups, whatever its command line.
func (g ownGroups) inhabited() bool {
	return slices.ContainsFunc(g.left(), func(group string) bool { return readProc(group+"/cgroup.procs") != "" })
}

// stop ends the service, and waits until nothing that it started runs. Only SIGKILL may leave empty cgroups.
func (s *soak) stop(signal syscall.Signal) ownGroups {
	worker, groups := s.service.Load(), s.groups()
	testbed.Check(s.t, worker.Process.Signal(signal))
	err := worker.Wait()
	if signal != syscall.SIGKILL && (err != nil || len(groups.left()) > 0) {
		s.t.Errorf("the service ended with %v, and left %q", err, groups.left())
	}
	testbed.Eventually(s.t, "no Nix, git or guardian outlives the service", func() bool {
		return !groups.inhabited() && testbed.Processes(groups.prefix) == 0
	})
	return groups
}

type footprint struct {
	files []string // what its descriptors name, but for sockets
	kib   int
}

// footprint closes every thread, and measures the service once it has no cgroup, and no child but its guardian.
func (s *soak) footprint() (f footprint) {
	worker, groups := s.service.Load(), s.groups()
	for n := range s.threads() {
		// A write removes what one that was killed has left in the thread.
		for _, r := range []soakRequest{note(soakThread(n), "last", "thanks"), closing(soakThread(n))} {
			if status, answer := worker.call(r.route, r.body); !r.isAnsweredBy(status, answer) {
				s.t.Errorf("%s: %d %s", r.route, status, answer)
			}
		}
	}
	worker.client.CloseIdleConnections()
	pid := worker.Process.Pid
	testbed.Eventually(s.t, "its processes, cgroups and connections are gone", func() bool {
		if len(groups.left()) > 0 || len(children(pid)) > 1 {
			return false
		}
		var sockets int
		f.files, sockets = descriptors(pid)
		const listenerAndBucket = 10
		return sockets <= listenerAndBucket
	})
	f.kib = residentKiB(s.t, pid)
	return f
}

func descriptors(pid int) (files []string, sockets int) {
	open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // the pattern is well formed
	for _, fd := range open {
		switch target, err := os.Readlink(fd); {
		case err != nil: // it was closed after it was listed
		case strings.HasPrefix(target, "socket:"):
			sockets++
		default:
			files = append(files, filepath.Base(target))
		}
	}
	slices.Sort(files)
	return files, sockets
}

func residentKiB(tb testing.TB, pid int) (kib int) {
	tb.Helper()
	_, rest, _ := strings.Cut(readProc(fmt.Sprintf("/proc/%d/status", pid)), "VmRSS:")
	_, err := fmt.Sscan(rest, &kib)
	testbed.Check(tb, err)
	return kib
}

// wantNoStrayFiles finds what a write that was cut short has left. [host.wantSound] sees to the stores of sources.
func (s *soak) wantNoStrayFiles() {
	if temporary, _ := filepath.Glob(s.tmp + "/*"); len(temporary) > 0 {
		s.t.Errorf("%q are left", temporary)
	}
	testbed.Check(s.t, filepath.WalkDir(s.state(), func(path string, d fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(d.Name(), ".") {
			s.t.Errorf("%s is left", path)
		}
		return err
	}))
}
