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
	turns, reviews                 *prometheus.CounterVec
	cacheHits                      prometheus.Counter
	waits                          *prometheus.HistogramVec
	runs                           prometheus.Histogram
	used, quota, threads, inFlight *prometheus.GaugeVec
	pending, oldest                prometheus.Gauge
}

func newMetrics(s *Server) *metrics {
	m := &metrics{server: s, registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	auto, seconds := promauto.With(m.registry), prometheus.ExponentialBuckets(0.01, 3, 11)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return auto.NewCounterVec(prometheus.CounterOpts{Namespace: "genie", Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return auto.NewGaugeVec(prometheus.GaugeOpts{Namespace: "genie", Name: name, Help: help}, labels)
	}
	m.requests = counter("requests_total", "Requests, by route and by error code or ok.", "route", "code")
	m.evaluations = counter("evaluations_total", "Reports given, by verdict and by whether Nix failed.", "limit_hit", "failed")
	m.cacheHits = counter("cache_hits_total", "Reports that came from a thread's cache.").WithLabelValues()
	m.turns = counter("turn_events_total", "What holders of tier 1 turns were told.", "event")
	m.reviews = counter("guard_verdicts_total", "Verdicts of the guards. Failures are in genie_requests_total.", "direction", "verdict")
	m.waits = auto.NewHistogramVec(prometheus.HistogramOpts{Name: "genie_wait_seconds", Help: "Time in line for a slot.", Buckets: seconds}, []string{"line"})
	m.runs = auto.NewHistogram(prometheus.HistogramOpts{Name: "genie_evaluation_seconds", Help: "Time that Nix ran.", Buckets: seconds})
	m.used, m.quota = gauge("quota_used_bytes", "Disk in use.", "store"), gauge("quota_max_bytes", "Disk allowed.", "store")
	m.threads = gauge("threads", "Threads; the unarchived ones are among the closed.", "state")
	m.inFlight = gauge("in_flight", "Requests that are running or waiting.", "line")
	m.pending = gauge("review_queue_entries", "Proposals waiting for the owner.").WithLabelValues()
	m.oldest = gauge("review_queue_oldest_seconds", "The age of the oldest of them.").WithLabelValues()
	for _, verdict := range []eval.Verdict{eval.None, eval.OOM, eval.Timeout, eval.Egress, eval.Unknown} {
		m.evaluations.WithLabelValues(string(verdict), "true")
	}
	return m
}

func (m *metrics) evaluated(r eval.Report) {
	m.evaluations.WithLabelValues(string(r.Result.LimitHit), strconv.FormatBool(r.Result.Exit != 0)).Inc()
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
	for gauge, values := range map[*prometheus.GaugeVec]map[string]int64{
		m.used:     {"mirrors": mirrors.Bytes, "inputs": inputs.Bytes, "checkouts": threads.CheckoutBytes},
		m.quota:    {"mirrors": mirrors.Max, "inputs": inputs.Max, "checkouts": worker.Config.Threads.CheckoutsTotalMax.Bytes},
		m.threads:  {"open": threads.Open, "closed": threads.Closed, "unarchived": threads.Unarchived},
		m.inFlight: {"evaluation": int64(m.server.evals.count()), "turn": int64(m.server.turns.count()), "guard": int64(m.server.reviews.count())},
	} {
		for label, value := range values {
			gauge.WithLabelValues(label).Set(float64(value))
		}
	}
	m.pending.Set(float64(len(queue.Entries)))
	m.oldest.Set(queue.OldestAge().Seconds())
	promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	return nil
}
