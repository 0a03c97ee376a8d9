package cgroup

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// guardianScript waits for its input to close, then kills what is in the groups of the
// folder $1 whose names start with $2, until it finds no process that is new to it.
// Each pid is confirmed first: the list shifts as it is read, and pids are reused.
const guardianScript = `read -r _
seen=' ' before=
until [ "$seen" = "$before" ]; do
	before=$seen
	for procs in "$1/$2"*/cgroup.procs; do
		while read -r pid; do
			case $seen in *" $pid "*) continue ;; esac
			seen="$seen$pid "
			while read -r group; do
				case $group in *"/$2"*) kill -9 "$pid"; break ;; esac
			done <"/proc/$pid/cgroup"
		done <"$procs"
	done
done`

// guardian is a shell that empties this process's groups when it dies. A death signal
// is not enough: a fork clears it, and bwrap's children set theirs only after a while.
var guardian struct {
	sync.Mutex
	prefix   string   // of this process's groups
	lifeline *os.File // the shell's input, which only the kernel closes
}

// emptyGroupsAtExit starts the shell unless it runs already, and returns how
// to name groups in dir so that it finds them.
func emptyGroupsAtExit(dir string) (prefix string, err error) {
	guardian.Lock()
	defer guardian.Unlock()
	if guardian.lifeline != nil {
		return guardian.prefix, nil
	}
	input, lifeline, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer input.Close()
	prefix = groupPrefix + rand.Text()[:8] + "-"
	//nolint:noctx // it must outlive this process
	cmd := exec.Command("/bin/sh", "-c", guardianScript, "genie-guardian", dir, prefix)
	cmd.Stdin = input
	cmd.Env = []string{}
	cmd.Dir = "/"
	// Its own session spares it a signal sent to this process's whole job.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		_ = lifeline.Close()
		return "", fmt.Errorf("start the shell that ends sandboxes if the worker dies: %w", err)
	}
	guardian.prefix = prefix
	guardian.lifeline = lifeline
	return prefix, cmd.Process.Release()
}
