package sandbox

import (
	"fmt"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// minLandlock, from Linux 5.19, is the first that lets a file be moved between folders, as git and Nix do.
const minLandlock = 2

var landlockVersion = sync.OnceValue(func() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
})

// Landlock's rights to read, and those that mean something for a file that is not a folder.
const (
	readRights = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	fileRights = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE |
		unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
)

// restrictThread limits the calling thread and its children to the sources of the mounts, for good.
// It does nothing on a kernel without Landlock, which [Runner.NotEnforced] then says.
//
//nolint:gosec // the system calls take pointers
func restrictThread(allowed []Mount) error {
	if landlockVersion() < minLandlock {
		return nil
	}
	// The rights are consecutive bits, in the order in which kernels gained them.
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER<<1 - 1}
	if landlockVersion() > minLandlock {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET,
		uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return fmt.Errorf("make a Landlock ruleset: %w", errno)
	}
	defer unix.Close(int(ruleset))
	for _, m := range allowed {
		if err := allowPath(ruleset, attr.Handled_access_fs, m); err != nil {
			return err
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("give up new privileges: %w", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return fmt.Errorf("enter the Landlock ruleset: %w", errno)
	}
	return nil
}

// allowPath adds a rule with as many of the rights as the mount should have.
//
//nolint:gosec // the system call takes a pointer
func allowPath(ruleset uintptr, rights uint64, m Mount) error {
	f, err := os.OpenFile(m.Source, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	if !m.Writable {
		rights &= readRights
	}
	if info, err := f.Stat(); err != nil || !info.IsDir() {
		rights &= fileRights
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(f.Fd())}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE,
		ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return fmt.Errorf("add %s to the Landlock ruleset: %w", m.Source, errno)
	}
	return nil
}
