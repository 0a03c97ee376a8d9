package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"strings"
)

// SetupError means that the sandbox could not be built. The command did not run.
type SetupError struct {
	Cause  string
	Remedy string
}

func (e *SetupError) Error() string {
	return fmt.Sprintf("cannot start the sandbox: %s; %s", e.Cause, e.Remedy)
}

// diagnose explains a failed set-up. The command never ran, so complaint is bwrap's own.
func diagnose(step error, complaint string) error {
	return &SetupError{cmp.Or(complaint, step.Error()), remedy(complaint, sysctl)}
}

func remedy(complaint string, sysctl func(string) string) string {
	says := func(phrases ...string) bool {
		for _, p := range phrases {
			if strings.Contains(complaint, p) {
				return true
			}
		}
		return false
	}
	switch {
	case says("mount proc"):
		return "parts of /proc are masked, as in a container: start it with --security-opt systempaths=unconfined " +
			"(Docker) or unmask=ALL (Podman), " +
			"or drop ProtectKernelTunables and ProtectKernelLogs from the service"
	case says("Unknown option"):
		return "install bubblewrap 0.8 or later"
	case !says("namespace", "uid map", "RTM_NEW", "make / slave"):
		return "run `genie-worker doctor` to try each part"
	case sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor restricts user namespaces: give bwrap a profile with a `userns,` rule " +
			"(see docs/operating.md), or run sysctl kernel.apparmor_restrict_unprivileged_userns=0"
	case sysctl("kernel/unprivileged_userns_clone") == "0":
		return "user namespaces are turned off: run sysctl kernel.unprivileged_userns_clone=1"
	case sysctl("user/max_user_namespaces") == "0":
		return "user namespaces are turned off: run sysctl user.max_user_namespaces=15000"
	default:
		return "user namespaces are blocked: in a container, relax its seccomp and AppArmor profiles; " +
			"in a service, drop RestrictNamespaces"
	}
}

func sysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + name) // a kernel without the knob does not restrict by it
	return strings.TrimSpace(string(value))
}
