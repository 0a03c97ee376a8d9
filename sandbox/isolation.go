package sandbox

import "context"

// mechanism is one way to run commands: [full] or [baseline]. Whatever differs
// between the two is behind it, so no caller needs to ask which is in use.
type mechanism interface {
	isolation() Isolation
	notEnforced() []string
	// ready claims what every run needs of the host.
	ready() error
	// place is where a command finds a host path that was to be shown at target.
	place(source, target string) string
	// reach is the address by which a command that knows no proxies gets to hostport.
	reach(hostport string) string
	// run starts the command through sh, which sets its resource limits.
	run(ctx context.Context, spec Spec, sh Program) (Outcome, error)
}

// Isolation is what a caller must know of the way in which a [Runner] runs commands.
type Isolation struct {
	// Name is "full" or "baseline".
	Name string
	// AnyCode means that the limits hold against any program. Otherwise they hold
	// only for ones that keep to the proxy and start nothing of a stranger's.
	AnyCode bool
	// Root is the folder, below Home, in which a command finds the absolute paths
	// of its Spec's files and mounts. It is empty if they are where the Spec says.
	Root string
}

// Isolation describes this Runner's.
func (r *Runner) Isolation() Isolation { return r.mechanism.isolation() }

// NotEnforced names the limits that this Runner cannot hold against a command that tries to pass them.
func (r *Runner) NotEnforced() []string { return r.mechanism.notEnforced() }

// Baseline reports whether commands run without namespaces and cgroups.
//
// Deprecated: ask [Runner.Isolation] for what you need to know.
func (r *Runner) Baseline() bool { return r.Isolation().Name == baselineName }

// Ready claims now what the first run would, so that a service can refuse to
// start on a host that cannot enforce the limits. It also ends what a killed worker left running.
func (r *Runner) Ready() error { return r.mechanism.ready() }

// Show returns a mount of a host path. Not every isolation can move one, so callers use the Target that they get.
func (r *Runner) Show(source, target string) Mount {
	return Mount{Source: source, Target: r.mechanism.place(source, target)}
}

// Reach returns the address to give a command that knows no proxies, in place of
// hostport. The Spec's Serve must then join its connections to hostport.
func (r *Runner) Reach(hostport string) string { return r.mechanism.reach(hostport) }

// Certificates shows the host's bundle of trusted certificates to TLS clients. An empty bundle gives nothing.
func (r *Runner) Certificates(bundle string) ([]Mount, []string) {
	if bundle == "" {
		return nil, nil
	}
	m := r.Show(bundle, "/etc/ssl/certs/ca-certificates.crt")
	env := []string{"SSL_CERT_FILE=" + m.Target, "NIX_SSL_CERT_FILE=" + m.Target, "GIT_SSL_CAINFO=" + m.Target}
	return []Mount{m}, env
}
