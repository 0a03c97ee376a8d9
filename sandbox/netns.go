package sandbox

/*
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct job { int userns, netns, result; };

static int join(void *arg) {
	struct job *j = arg;
	if (setns(j->userns, CLONE_NEWUSER) || setns(j->netns, CLONE_NEWNET) ||
	    (j->result = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) < 0)
		j->result = -errno;
	return 0;
}

// socket_in returns a TCP socket that belongs to another network namespace, or -errno.
//
// Only a single-threaded process may join a user namespace, and a Go program
// never is one. So a child that shares our memory and descriptors makes the
// socket while this thread waits, with signals blocked to keep Go's handlers
// off its stack.
static int socket_in(int userns, int netns) {
	_Alignas(16) char stack[32 * 1024];
	struct job j = {userns, netns, -ECHILD};
	sigset_t all, old;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	pid_t pid = clone(join, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_FILES, &j);
	if (pid < 0)
		j.result = -errno;
	else
		waitpid(pid, NULL, __WALL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return j.result;
}
*/
import "C"

import (
	"fmt"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// listenInside listens on ProxyAddr's port in the network namespace of pid. The
// worker then serves the sandbox directly, with no relay process inside it.
func listenInside(pid int) (net.Listener, error) {
	socket, err := socketInside(pid)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	return net.FileListener(socket)
}

func socketInside(pid int) (*os.File, error) {
	netns, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return nil, err
	}
	defer netns.Close()
	// Ask the namespace for its owner: bwrap may since have entered a second user namespace.
	userns, err := unix.IoctlRetInt(int(netns.Fd()), unix.NS_GET_USERNS)
	if err != nil {
		return nil, fmt.Errorf("find the network namespace's owner: %w", err)
	}
	defer unix.Close(userns)
	fd := int(C.socket_in(C.int(userns), C.int(netns.Fd())))
	if fd < 0 {
		return nil, fmt.Errorf("join the network namespace: %w", unix.Errno(-fd))
	}
	socket := os.NewFile(uintptr(fd), "proxy")
	// Any address, because bwrap may not have brought loopback up yet; there is no other interface.
	port := netip.MustParseAddrPort(ProxyAddr).Port()
	if err := unix.Bind(fd, &unix.SockaddrInet4{Port: int(port)}); err != nil {
		closeAll(socket)
		return nil, fmt.Errorf("bind: %w", err)
	}
	if err := unix.Listen(fd, 64); err != nil {
		closeAll(socket)
		return nil, fmt.Errorf("listen: %w", err)
	}
	return socket, nil
}
