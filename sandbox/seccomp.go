package sandbox

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// forbidden are kernel interfaces that no evaluation needs and that escapes have used.
var forbidden = []uint32{
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_SETNS,
	unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_OPEN_TREE,
	unix.SYS_MOVE_MOUNT, unix.SYS_MOUNT_SETATTR, unix.SYS_OPEN_BY_HANDLE_AT,
	unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD,
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG,
	unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD,
	unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_REBOOT, unix.SYS_ACCT, unix.SYS_QUOTACTL,
}

// families may be given to socket(2). Others, vsock above all, are not confined by a network namespace.
var families = []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}

const (
	// Offsets in struct seccomp_data; the argument's is its low half on a little-endian machine.
	offsetNumber, offsetArch, offsetArg0 = 0, 4, 16
	// x32Bit selects another system call table on amd64, with other numbers.
	x32Bit = 0x4000_0000
)

var architectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

var seccompFilter = sync.OnceValues(func() ([]byte, error) {
	arch, ok := architectures[runtime.GOARCH]
	if !ok {
		return nil, &SetupError{"there is no seccomp filter for " + runtime.GOARCH, "run on amd64 or arm64"}
	}
	raw, err := bpf.Assemble(seccompProgram(arch))
	if err != nil {
		return nil, fmt.Errorf("assemble the seccomp filter: %w", err)
	}
	return binary.Append(nil, binary.NativeEndian, raw)
})

func seccompProgram(arch uint32) []bpf.Instruction {
	allow := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	fail := func(errno unix.Errno) bpf.Instruction {
		return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
	}
	load := func(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }
	var program []bpf.Instruction
	when := func(test bpf.JumpTest, value uint32, then ...bpf.Instruction) {
		program = append(program, bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(then))})
		program = append(program, then...)
	}

	program = append(program, load(offsetArch))
	when(bpf.JumpNotEqual, arch, fail(unix.ENOSYS))
	program = append(program, load(offsetNumber))
	when(bpf.JumpGreaterOrEqual, x32Bit, fail(unix.ENOSYS))
	for _, call := range forbidden {
		when(bpf.JumpEqual, call, fail(unix.EPERM))
	}
	// clone3 keeps its flags where a filter cannot see them; on ENOSYS libc uses clone.
	when(bpf.JumpEqual, unix.SYS_CLONE3, fail(unix.ENOSYS))
	// Without a new user namespace there are no capabilities with which to make any other.
	for _, call := range []uint32{unix.SYS_CLONE, unix.SYS_UNSHARE} {
		when(bpf.JumpEqual, call, load(offsetArg0),
			bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: unix.CLONE_NEWUSER, SkipFalse: 1}, fail(unix.EPERM), allow)
	}
	when(bpf.JumpNotEqual, unix.SYS_SOCKET, allow)
	program = append(program, load(offsetArg0))
	for _, family := range families {
		when(bpf.JumpEqual, family, allow)
	}
	return append(program, fail(unix.EAFNOSUPPORT))
}
