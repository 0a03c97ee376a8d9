package worker

import (
	"path/filepath"

	"genie/app/agent"
	"genie/app/config"
	"genie/app/gate"
)

// stores are the folders that the worker keeps in its state directory.
var stores = []string{"audit", "bank", "eval", "gate", "mirrors", "programs", "queue", "recall", "scratch", "threads"}

// hidden are the worker's own files and folders, which nothing in a sandbox may see.
func (w *Worker) hidden() []string {
	c := w.Config
	key, _ := config.DefaultKeyFile() // with no home there is none
	paths := []string{
		c.Bank.Dir, c.Bank.QueueDir, key, c.Bank.KeyFile, c.Bank.Hindsight.TokenFile,
		c.S3.AccessKeyFile, c.S3.SecretKeyFile, c.Guard.KeyFile, c.Distiller.KeyFile, c.Gate.AuthFile,
	}
	for _, store := range stores {
		paths = append(paths, w.path(store))
	}
	// Its parts lie one folder deeper than any other store's, and may be links too.
	return append(paths, w.path("eval/inputs"))
}

// Host confines any command as an evaluation is, and keeps it from the worker's own files.
func (w *Worker) Host() agent.Host {
	c := w.Config
	own := agent.Own{
		State:     w.Dir,
		Checkouts: filepath.Dir(w.Threads.CheckoutsDir("")),
		Frozen:    []string{c.File, c.Gate.ConfigFile},
		Hidden:    w.hidden(),
	}
	return agent.Host{Sandbox: w.Sandbox, Egress: w.Egress, Audit: w.Audit, Limits: Limits(c), Own: own}
}

// Gate is [Worker.Host] for an agent's runtime.
func (w *Worker) Gate() gate.Gate {
	c := w.Config.Gate
	return gate.Gate{
		Host:        w.Host(),
		Policy:      gate.Policy{ApprovalPolicy: c.ApprovalPolicy, Sandbox: c.Sandbox, Approvals: c.Approvals},
		AuthFile:    c.AuthFile,
		ConfigFile:  c.ConfigFile,
		InitTimeout: c.InitTimeout.Value,
		Dir:         w.path("gate"),
		Keep:        w.Config.Threads.CollectAfter.Value,
		Screen:      w.Memory.Screen,
		Warn:        w.warn,
	}
}
