package api

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"genie/eval"
)

type metrics struct {
	server   *Server
	registry *prometheus.Registry

	requests, evaluations          *prometheus.CounterVec
	slotEvents, reviews            *prometheus.CounterVec
	cacheHits                      prometheus.Counter
	waits                          *prometheus.HistogramVec
	runs                           prometheus.Histogram
	used, quota, threads, inFlight *prometheus.GaugeVec
	pending, oldest                prometheus.Gauge
}

func newMetrics(s *Server) *metrics {
	m := &metrics{server: s, registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector())
	m.registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	auto := promauto.With(m.registry)
	seconds := func(name, help string) prometheus.HistogramOpts {
		buckets := prometheus.ExponentialBuckets(0.01, 3, 11) // up to ten minutes
		return prometheus.HistogramOpts{Namespace: "genie", Name: name, Help: help, Buckets: buckets}
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return auto.NewCounterVec(prometheus.CounterOpts{Namespace: "genie", Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return auto.NewGaugeVec(prometheus.GaugeOpts{Namespace: "genie", Name: name, Help: help}, labels)
	}
	m.requests = counter("requests_total", "Requests, by route and by error code or ok.", "route", "code")
	m.evaluations = counter("evaluations_total",
		"Reports given, by verdict and by whether ok was false.", "limit_hit", "failed")
	m.cacheHits = counter("cache_hits_total", "Reports that came from a thread's cache.").WithLabelValues()
	m.slotEvents = counter("turn_events_total", "What holders of tier 1 turns were told.", "event")
	m.reviews = counter("guard_verdicts_total",
		"Verdicts of the guards. Failures are in genie_requests_total.", "direction", "verdict")
	m.waits = auto.NewHistogramVec(seconds("wait_seconds", "Time in line for a slot."), []string{"line"})
	m.runs = auto.NewHistogram(seconds("evaluation_seconds", "Time that Nix ran."))
	m.used = gauge("quota_used_bytes", "Disk in use.", "store")
	m.quota = gauge("quota_max_bytes", "Disk allowed.", "store")
	m.threads = gauge("threads", "Threads; the unarchived ones are among the closed.", "state")
	m.inFlight = gauge("in_flight", "Requests that are running or waiting.", "line")
	m.pending = gauge("review_queue_entries", "Proposals waiting for the owner.").WithLabelValues()
	m.oldest = gauge("review_queue_oldest_seconds", "The age of the oldest of them.").WithLabelValues()
	// Each verdict is there from the start, at zero, so that its first occurrence shows as a rise.
	for _, verdict := range []eval.Verdict{eval.None, eval.OOM, eval.Timeout, eval.Egress, eval.Unknown} {
		m.evaluations.WithLabelValues(string(verdict), "true")
	}
	return m
}

func (m *metrics) evaluated(r eval.Report) {
	m.evaluations.WithLabelValues(string(r.Result.LimitHit), strconv.FormatBool(!r.OK)).Inc()
	m.waits.WithLabelValues("evaluation").Observe(float64(r.WaitMS) / 1000)
	if r.Cached {
		m.cacheHits.Inc()
	} else {
		m.runs.Observe(float64(r.Usage.WallMS) / 1000)
	}
}

// serve reads the gauges from the stores, which other processes change too.
func (m *metrics) serve(w http.ResponseWriter, r *http.Request) error {
	worker := m.server.w
	mirrors, mirrorsErr := worker.Mirrors.Use(r.Context())
	inputs, inputsErr := worker.Eval.Inputs().Use(r.Context())
	threads, threadsErr := worker.Threads.Count(r.Context())
	queue, queueErr := worker.Memory.Queue.List()
	if err := errors.Join(mirrorsErr, inputsErr, threadsErr, queueErr); err != nil {
		return err
	}
	set := func(gauge *prometheus.GaugeVec, label string, n int64) { gauge.WithLabelValues(label).Set(float64(n)) }
	set(m.used, "mirrors", mirrors.Bytes)
	set(m.used, "inputs", inputs.Bytes)
	set(m.used, "checkouts", threads.CheckoutBytes)
	set(m.quota, "mirrors", mirrors.Max)
	set(m.quota, "inputs", inputs.Max)
	set(m.quota, "checkouts", worker.Config.Threads.CheckoutsTotalMax.Bytes)
	set(m.threads, "open", threads.Open)
	set(m.threads, "closed", threads.Closed)
	set(m.threads, "unarchived", threads.Unarchived)
	set(m.inFlight, "evaluation", int64(m.server.evals.count()))
	set(m.inFlight, "turn", int64(m.server.answers.count()))
	set(m.inFlight, "guard", int64(m.server.reviews.count()))
	m.pending.Set(float64(len(queue.Entries)))
	m.oldest.Set(queue.OldestAge().Seconds())
	promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	return nil
}
