package doctor

import (
	"context"
	"errors"

	"genie/app/worker"
	"genie/internal/progress"
	"genie/review/model"
	"genie/threads"
)

func (e exam) archive(ctx context.Context) (string, error) {
	w, err := worker.Open(ctx, e.settings, e.stateDir, worker.Options{})
	if err != nil {
		return "", err
	}
	defer w.Close()
	if w.Archive == nil {
		return "not set, so no transcript leaves this host", nil
	}
	if err := w.Archive.Check(ctx); err != nil {
		return "", warning(err.Error(), "check [s3]; until then no thread is collected")
	}
	return "the bucket " + e.settings.S3.Bucket + " answers", nil
}

func (e exam) guard(ctx context.Context) (string, error) {
	g := worker.Guard(e.settings, e.stateDir, nil)
	if g.Model == nil {
		return "not set, so the guards allow nothing and no thread is replayed", nil
	}
	if _, err := g.Review(ctx, threads.In, "How do I update one input of a flake?"); err != nil {
		return "", warning(err.Error(), "check [guard]; until then the guards allow nothing")
	}
	progress.Sayf(ctx, "try the guard with a long text")
	repeats, err := g.Probe(ctx)
	if errors.Is(err, model.ErrUnseen) {
		return "", warning("the server seems to cut long texts short: "+err.Error(),
			"give the model a context of 32,768 tokens (llama.cpp: --ctx-size, for each slot; vLLM: --max-model-len; "+
				"Ollama: OLLAMA_CONTEXT_LENGTH); until then a long text may be reviewed in small parts, or not in full")
	}
	if err != nil {
		return "", warning("a short text got a verdict, but a long one failed: "+err.Error(),
			"check the server's limits and guardTimeoutMs; until then a long text may get no verdict")
	}
	detail := g.Model.Name + " at " + g.Model.Endpoint + " gave a verdict, and read a long text whole"
	if !repeats {
		detail += "; it repeats no check numbers, so a text over 3 KiB is reviewed in many parts, which is slow"
	}
	return detail, nil
}
