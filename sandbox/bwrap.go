package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	shell = "/bin/sh"
	// id is the user and group inside. It is not 0, which would make programs try privileged set-up.
	id = "1000"
)

// Names are the files by which a command finds its own group and loopback. Nix does without them.
var Names = []File{
	{Path: "/etc/group", Data: []byte("genie:x:" + id + ":\n")},
	{Path: "/etc/hosts", Data: []byte("127.0.0.1 localhost genie\n::1 localhost\n")},
}

// maskedProc are the files in /proc that can hold a host's secrets.
var maskedProc = []string{"/proc/cmdline", "/proc/keys"}

// bwrapArgs spells a Spec as options that bubblewrap 0.8 knows. data turns
// bytes into the number of a descriptor from which bwrap reads them.
func bwrapArgs(spec Spec, sh Program, data func([]byte) (string, error)) ([]string, error) {
	filter, err := seccompFilter()
	if err != nil {
		return nil, err
	}
	filterFD, err := data(filter)
	if err != nil {
		return nil, err
	}
	args := []string{
		// Not --unshare-all, which goes on without a user namespace if it cannot have one.
		"--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-net", "--unshare-cgroup",
		"--uid", id, "--gid", id, "--hostname", "genie", "--cap-drop", "ALL", "--seccomp", filterFD,
		"--die-with-parent", "--chdir", cmp.Or(spec.Dir, Home),
	}
	args = append(args, procArgs(spec)...)
	scratch, seal := scratchArgs(spec)
	args = append(args, scratch...)
	if spec.Devices {
		args = append(args, "--dev", "/dev")
	} else {
		args = append(args, "--dev-bind", "/dev/null", "/dev/null", "--dev-bind", "/dev/urandom", "/dev/urandom")
	}
	args = append(args, programArgs(append([]Program{sh}, spec.Programs...))...)
	for _, m := range spec.Mounts {
		switch {
		case m.Source == Empty:
			args = append(args, "--tmpfs", m.Target)
			seal = append(seal, "--remount-ro", m.Target)
		case m.Writable:
			args = append(args, "--bind", m.Source, m.Target)
		default:
			args = append(args, "--ro-bind", m.Source, m.Target)
		}
	}
	passwd := File{Path: "/etc/passwd", Data: fmt.Appendf(nil, "genie:x:%s:%s::%s:%s\n", id, id, Home, shell)}
	for _, f := range append([]File{passwd}, spec.Files...) {
		fd, err := data(f.Data)
		if err != nil {
			return nil, err
		}
		if f.ReadOnly {
			args = append(args, "--ro-bind-data", fd, f.Path)
		} else {
			args = append(args, "--file", fd, f.Path)
		}
	}
	variables, err := variableArgs(spec)
	if err != nil {
		return nil, err
	}
	// Through a descriptor, since every user of the host can read a command line.
	variablesFD, err := data(variables)
	if err != nil {
		return nil, err
	}
	return slices.Concat(args, seal, []string{"--args", variablesFD}), nil
}

func procArgs(spec Spec) []string {
	if spec.NoProc {
		return []string{
			"--symlink", spec.Argv[0], "/proc/self/exe",
			"--symlink", cmp.Or(spec.Dir, Home), "/proc/self/cwd",
		}
	}
	args := []string{"--proc", "/proc"}
	for _, path := range maskedProc {
		if _, err := os.Lstat(path); err == nil {
			args = append(args, "--ro-bind", "/dev/null", path)
		}
	}
	return args
}

// variableArgs sets the command's environment, in the form that bwrap's --args reads.
func variableArgs(spec Spec) ([]byte, error) {
	proxy := ""
	if spec.Serve != nil {
		proxy = ProxyAddr
	}
	var args []byte
	for _, variable := range append(environment(Home, BinDir, proxy), spec.Env...) {
		if strings.ContainsRune(variable, 0) {
			return nil, errors.New("a variable has a NUL byte")
		}
		name, value, _ := strings.Cut(variable, "=")
		args = fmt.Appendf(args, "--setenv\x00%s\x00%s\x00", name, value)
	}
	return args, nil
}

// scratchArgs makes /tmp and Home. seal must come after every mount.
func scratchArgs(spec Spec) (args, seal []string) {
	if !spec.ReadOnlyRoot {
		return []string{"--dir", "/tmp", "--dir", Home}, nil
	}
	args = []string{"--tmpfs", "/tmp", "--tmpfs", Home}
	seal = []string{"--remount-ro", "/"}
	// A write beside a working directory in /tmp should fail too, not seem to succeed.
	belowTmp, inTmp := strings.CutPrefix(spec.Dir, "/tmp/")
	if top, _, nested := strings.Cut(belowTmp, "/"); inTmp && nested {
		args = append(args, "--tmpfs", "/tmp/"+top)
		seal = append(seal, "--remount-ro", "/tmp/"+top)
	}
	return args, seal
}

func environment(home, bin, proxy string) []string {
	env := []string{"HOME=" + home, "USER=genie", "PATH=" + bin}
	if proxy != "" {
		for _, name := range []string{"http_proxy", "https_proxy", "all_proxy"} {
			env = append(env, name+"=http://"+proxy, strings.ToUpper(name)+"=http://"+proxy)
		}
	}
	return env
}

// programArgs shows each needed path once, since every mount costs time.
func programArgs(programs []Program) (args []string) {
	var paths []string
	links := map[string]string{}
	for _, p := range programs {
		paths = append(paths, p.Needs...)
		for link, target := range p.Links {
			links[link] = target
		}
		if p.Name != "" {
			links[filepath.Join(BinDir, p.Name)] = p.Path
		}
	}
	slices.Sort(paths)
	var mounted []string
	shown := func(path string) bool {
		return slices.ContainsFunc(mounted, func(m string) bool {
			return path == m || strings.HasPrefix(path, m+"/")
		})
	}
	for _, path := range paths {
		if !shown(path) {
			mounted = append(mounted, path)
			args = append(args, "--ro-bind", path, path)
		}
	}
	for link, target := range links {
		if !shown(link) {
			args = append(args, "--symlink", target, link)
		}
	}
	return args
}
