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

// inNamespaces runs a script first, as root of user and mount namespaces of its own.
func inNamespaces(cmd *exec.Cmd, script string) *exec.Cmd {
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-ec", script + "\nexec \"$@\"", "sh", cmd.Path}, cmd.Args[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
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
		"full": {{4, "eval o/r#n", []string{"!42\n"}}, {4, "doctor", []string{`isolation = "baseline"`}}},
		"baseline": {
			{0, "eval o/r#n", []string{"42\n", "not enforced: memory, processes"}},
			{0, "eval o/r#n --json --thread $t", []string{`"not_enforced":["memory"`}},
			{0, "eval o/r#n --json --thread $t", []string{`"cached":true`, `"not_enforced":["memory"`}},
			{0, "eval o/r#path", []string{`"/nix/store/`, "!scratch"}},
			{3, "eval o/r#spin --timeout 200ms", []string{"timeout:"}},
			{0, "mirrors fetch o/r", nil}, {0, "mirrors maintain", nil},
			{0, "doctor", []string{"warn", "not enforced: memory"}},
			{4, "exec true", []string{"nothing was run"}},
		},
	} {
		h := newHost(t, fmt.Sprintf("isolation = %q", isolation))
		h.forge.Repo(t, "o/r").Commit(testbed.Flake(t, strings.Replace(spin, "n = 1;", "n = 42; path = toString ./flake.nix;", 1)))
		for _, step := range steps {
			cmd := inNamespaces(h.command(strings.Fields(step.args)...), container)
			out, _ := cmd.CombinedOutput()
			if wantAll(t, strings.ReplaceAll(string(out), h.dir, ""), step.words...); cmd.ProcessState.ExitCode() != step.status {
				t.Errorf("%s, %s: %s: %s", isolation, step.args, cmd.ProcessState, out)
			}
		}
	}
}

func TestABaselineRunDiesWithItsWorker(t *testing.T) {
	h, marker := newHost(t, `isolation = "baseline"`), rand.Text()
	flake := testbed.Write(t, t.TempDir(), testbed.Flake(t, spin))
	cmd := h.command("eval", flake+"#spin", "--apply", "x: x # "+marker)
	testbed.Check(t, cmd.Start())
	testbed.Eventually(t, "Nix runs", func() bool {
		db, _ := filepath.Glob(h.state("scratch/*/home/root/nix/var/nix/db/big-lock"))
		return len(db) > 0
	})
	_, _ = cmd.Process.Kill(), cmd.Wait()
	testbed.Eventually(t, "Nix is gone", func() bool { return testbed.Processes(marker) == 0 })
	h.run("eval", flake+"#n")
	if left, err := os.ReadDir(h.state("scratch")); len(left) > 0 || err != nil {
		t.Errorf("%v, %v", left, err)
	}
}

// relocate copies a program and its libraries below root, each into a folder of its own, and points it
// at them as NixOS does. It returns the path that the program has once root is /.
func relocate(t *testing.T, root, program, to string) string {
	t.Helper()
	run := func(name string, args ...string) string {
		return testbed.Run(t, exec.CommandContext(t.Context(), name, args...))
	}
	copyTo := func(from, to string) {
		if _, err := os.Stat(root + to); err != nil {
			run("install", "-D", from, root+to)
		}
	}
	var folders []string
	var loader string
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(run("ldd", program), -1) {
		name := filepath.Base(match[1])
		folder := storePath(name) + "/lib"
		if folders = append(folders, folder); strings.HasPrefix(name, "ld-") {
			loader = folder + "/" + name
		}
		// A library's own search path would hide the program's.
		if copyTo(match[1], folder+"/"+name); run("patchelf", "--print-rpath", match[1]) != "" {
			run("patchelf", "--remove-rpath", root+folder+"/"+name)
		}
	}
	copyTo(program, to)
	// Apart, since older releases of patchelf spoil a file that gets both at once.
	run("patchelf", "--set-interpreter", loader, root+to)
	run("patchelf", "--force-rpath", "--set-rpath", strings.Join(folders, ":"), root+to)
	return to
}

func storePath(name string) string { return fmt.Sprintf("/nix/store/%032d-%s", 0, name) }

func TestAHostLaidOutLikeNixOS(t *testing.T) {
	h, root := newHost(t, ""), t.TempDir()
	h.forge.Repo(t, "o/r").Commit(testbed.Flake(t, `n = [ 42 (builtins.pathExists "${self}/flake.nix") ];`))
	const profile = "/run/current-system/sw/bin"
	files := testbed.Files{"etc/passwd": "", "tmp/.keep": "", "proc/.keep": "", "sys/.keep": "", "dev/.keep": "", "old/.keep": ""}
	for _, name := range []string{"nix", "git", "bwrap", "sh", "cat"} {
		path, err := exec.LookPath(name)
		testbed.Check(t, err)
		files[profile+"/"+name] = "-> " + relocate(t, root, path, storePath(name)+"/bin/"+name)
	}
	// This git looks for its helpers where it was built to, so a wrapper says where they are, as on NixOS.
	built, helpers := testbed.Run(t, exec.CommandContext(t.Context(), "git", "--exec-path")), storePath("git")+"/libexec/git-core"
	relocate(t, root, built+"/git-remote-http", helpers+"/git-remote-http")
	files[helpers+"/git"], files["bin/sh"] = files[profile+"/git"], files[profile+"/sh"]
	files[storePath("git")+"/wrapper"] = fmt.Sprintf("#!%s/bin/sh\nGIT_EXEC_PATH=%s exec %s/bin/git \"$@\"\n", storePath("sh"), helpers, storePath("git"))
	files[profile+"/git"] = "-> " + storePath("git") + "/wrapper"
	testbed.Write(t, root, files)
	// patchelf spoils a Go program, so the loader is told where its libraries are.
	loader, _ := filepath.Glob(root + storePath("ld-*") + "/lib/*")
	start := fmt.Sprintf("%s --library-path %s/lib:%s/lib", strings.TrimPrefix(loader[0], root), storePath("libc.so.6"), storePath("libm.so.6"))

	enter := fmt.Sprintf(`mount --bind %q %[1]q; cd %[1]q; mkdir -p .%q; cp "$1" genie-worker
		for d in /proc /sys /dev %[2]q; do mount --rbind "$d" ".$d"; done
		PATH=$PATH:/usr/sbin:/sbin pivot_root . old; cd /; shift; PATH=%s; set -- %s /genie-worker "$@"`, root, h.dir, profile, start)
	for args, want := range map[string]string{
		"eval o/r#n": "[ 42 true ]", "doctor": "Nix ran a flake", "exec --dir /tmp cat " + storePath("git") + "/wrapper": "GIT_EXEC_PATH",
	} {
		out, err := inNamespaces(h.command(strings.Fields(args)...), enter).CombinedOutput()
		if err != nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v: %s", args, err, out)
		}
	}
}
