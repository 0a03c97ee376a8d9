package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"genie/internal/testbed"
)

// inNamespaces runs a script first, as the superuser of user and mount namespaces of its own.
func inNamespaces(cmd *exec.Cmd, script string) *exec.Cmd {
	shell := []string{"sh", "-ec", script + "\nexec \"$@\"", "sh", cmd.Path}
	cmd.Args = append(shell, cmd.Args[1:]...)
	cmd.Path = "/bin/sh"
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	return cmd
}

func TestAHostWithNoNamespacesOrCgroupsNeedsTheBaselineByName(t *testing.T) {
	// The limit is that of the test's own user namespace.
	const container = "echo 0 >/proc/sys/user/max_user_namespaces; mount -t tmpfs -o ro none /sys/fs/cgroup"
	for isolation, steps := range map[string][]struct {
		status int
		args   string
		words  []string
	}{
		"full": {
			{4, "eval o/r#n", []string{"!42\n"}},
			{4, "doctor", []string{`isolation = "baseline"`}},
		},
		"baseline": {
			{0, "eval o/r#n", []string{"42\n", "not enforced: memory, processes"}},
			{0, "eval o/r#n --json --thread $t", []string{`"not_enforced":["memory"`}},
			{0, "eval o/r#n --json --thread $t", []string{`"cached":true`, `"not_enforced":["memory"`}},
			{0, "eval o/r#path", []string{`"/nix/store/`, "!scratch"}},
			{3, "eval o/r#spin --timeout 200ms", []string{"timeout:"}},
			{0, "mirrors fetch o/r", nil},
			{0, "mirrors maintain", nil},
			{0, "doctor", []string{"warn", "not enforced: memory"}},
			{4, "exec true", []string{"nothing was run"}},
		},
	} {
		h := newHost(t, fmt.Sprintf("isolation = %q", isolation))
		outputs := strings.Replace(spin, "n = 1;", "n = 42; path = toString ./flake.nix;", 1)
		h.forge.Repo(t, "o/r").Commit(testbed.Flake(t, outputs))
		for _, step := range steps {
			cmd := inNamespaces(h.command(strings.Fields(step.args)...), container)
			out, _ := cmd.CombinedOutput()
			wantAll(t, strings.ReplaceAll(string(out), h.dir, ""), step.words...)
			if cmd.ProcessState.ExitCode() != step.status {
				t.Errorf("%s, %s: %s: %s", isolation, step.args, cmd.ProcessState, out)
			}
		}
	}
}

func TestABaselineRunDiesWithItsWorker(t *testing.T) {
	h := newHost(t, `isolation = "baseline"`)
	marker := rand.Text()
	flake := testbed.Write(t, t.TempDir(), testbed.Flake(t, spin))
	cmd := h.command("eval", flake+"#spin", "--apply", "x: x # "+marker)
	testbed.Check(t, cmd.Start())
	testbed.Eventually(t, "Nix runs", func() bool {
		db, _ := filepath.Glob(h.state("scratch/*/home/root/nix/var/nix/db/big-lock"))
		return len(db) > 0
	})
	kill(cmd)
	testbed.Eventually(t, "Nix is gone", func() bool { return testbed.Processes(marker) == 0 })
	h.run("eval", flake+"#n")
	if left, err := os.ReadDir(h.state("scratch")); len(left) > 0 || err != nil {
		t.Errorf("%v, %v", left, err)
	}
}

// relocate copies a program and its libraries below top, each into a folder of its own, and points it
// at them as NixOS does. It returns the path that the program has once top is /.
func relocate(t *testing.T, top, program, to string) string {
	t.Helper()
	run := func(name string, args ...string) string {
		return testbed.Run(t, exec.CommandContext(t.Context(), name, args...))
	}
	copyTo := func(from, to string) {
		if !exists(top + to) {
			run("install", "-D", from, top+to)
		}
	}
	var folders []string
	var loader string
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(run("ldd", program), -1) {
		library := match[1]
		name := filepath.Base(library)
		folder := storePath(name) + "/lib"
		folders = append(folders, folder)
		if strings.HasPrefix(name, "ld-") {
			loader = folder + "/" + name
		}
		copyTo(library, folder+"/"+name)
		// A library's own search path would hide the program's.
		if run("patchelf", "--print-rpath", library) != "" {
			run("patchelf", "--remove-rpath", top+folder+"/"+name)
		}
	}
	copyTo(program, to)
	// Apart, since older releases of patchelf spoil a file that gets both at once.
	run("patchelf", "--set-interpreter", loader, top+to)
	run("patchelf", "--force-rpath", "--set-rpath", strings.Join(folders, ":"), top+to)
	return to
}

func storePath(name string) string { return fmt.Sprintf("/nix/store/%032d-%s", 0, name) }

// nixOSProfile is where NixOS links its installed programs.
const nixOSProfile = "/run/current-system/sw/bin"

// layOutNixOS returns a folder that has the programs that the worker needs, where NixOS would have them.
func layOutNixOS(t *testing.T) (top string) {
	t.Helper()
	top = t.TempDir()
	files := testbed.Files{
		"etc/passwd": "", "tmp/.keep": "", "proc/.keep": "", "sys/.keep": "", "dev/.keep": "", "old/.keep": "",
	}
	for _, name := range []string{"nix", "git", "bwrap", "sh", "cat"} {
		path, err := exec.LookPath(name)
		testbed.Check(t, err)
		files[nixOSProfile+"/"+name] = "-> " + relocate(t, top, path, storePath(name)+"/bin/"+name)
	}
	files["bin/sh"] = files[nixOSProfile+"/sh"]

	// This git looks for its helpers where it was built to, so a wrapper says where they are, as on NixOS.
	built := testbed.Run(t, exec.CommandContext(t.Context(), "git", "--exec-path"))
	helpers := storePath("git") + "/libexec/git-core"
	relocate(t, top, built+"/git-remote-http", helpers+"/git-remote-http")
	files[helpers+"/git"] = files[nixOSProfile+"/git"]
	files[storePath("git")+"/wrapper"] = fmt.Sprintf("#!%s/bin/sh\nGIT_EXEC_PATH=%s exec %s/bin/git \"$@\"\n",
		storePath("sh"), helpers, storePath("git"))
	files[nixOSProfile+"/git"] = "-> " + storePath("git") + "/wrapper"
	return testbed.Write(t, top, files)
}

func TestAHostLaidOutLikeNixOS(t *testing.T) {
	h := newHost(t, "")
	h.forge.Repo(t, "o/r").Commit(testbed.Flake(t, `n = [ 42 (builtins.pathExists "${self}/flake.nix") ];`))
	top := layOutNixOS(t)
	// patchelf spoils a Go program, so the loader is told where its libraries are.
	loader, _ := filepath.Glob(top + storePath("ld-*") + "/lib/*")
	start := fmt.Sprintf("%s --library-path %s/lib:%s/lib",
		strings.TrimPrefix(loader[0], top), storePath("libc.so.6"), storePath("libm.so.6"))

	enter := fmt.Sprintf(`mount --bind %q %[1]q; cd %[1]q; mkdir -p .%q; cp "$1" genie-worker
		for d in /proc /sys /dev %[2]q; do mount --rbind "$d" ".$d"; done
		PATH=$PATH:/usr/sbin:/sbin pivot_root . old; cd /; shift; PATH=%s; set -- %s /genie-worker "$@"`,
		top, h.dir, nixOSProfile, start)
	for args, want := range map[string]string{
		"eval o/r#n": "[ 42 true ]",
		"doctor":     "Nix ran a flake",
		"exec --dir /tmp cat " + storePath("git") + "/wrapper": "GIT_EXEC_PATH",
	} {
		out, err := inNamespaces(h.command(strings.Fields(args)...), enter).CombinedOutput()
		if err != nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v: %s", args, err, out)
		}
	}
}
