package main

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/metrics"
)

// maxMetricsClients keeps the metrics port from using up the descriptors that the store needs.
const maxMetricsClients = 16

// runtimeSettings adds GOGC, GOMEMLIMIT and GOMAXPROCS to Go's metrics. Prometheus does so itself only from version 1.20.
var runtimeSettings = collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile(`^/(gc/gogc|gc/gomemlimit|sched/gomaxprocs):`)}

// openMetricsListener is openListener for --metrics. That port never asks for a password.
func (f *serveFlags) openMetricsListener(listen func(string, *net.TCPAddr) (*net.TCPListener, error)) (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", f.metrics)
	if err != nil {
		return nil, fmt.Errorf("--metrics takes HOST:PORT: %w", err)
	}
	if !address.IP.IsLoopback() && !f.allowNoPassword {
		return nil, fmt.Errorf("--metrics: %s is not a loopback address, and metrics need no password; to allow that, pass --allow-no-password", address)
	}
	return listen("tcp", address)
}

// A memberCollector collects the metrics of a node and of its store.
type memberCollector struct{ node *cluster.Node }

func (c memberCollector) Describe(to chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, to) }

func (c memberCollector) Collect(to chan<- prometheus.Metric) {
	metrics.NewCollector(c.node.Store(), nil).Collect(to) // a checkpoint may replace the store
	c.node.Collect(to)
}

// serveMetrics serves /metrics until stop is called.
func serveMetrics(collector prometheus.Collector, listener net.Listener, logger *slog.Logger) (stop func()) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector, collectors.NewGoCollector(collectors.WithGoCollectorRuntimeMetrics(runtimeSettings)), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{
		Handler: mux, ReadTimeout: 5 * time.Second, WriteTimeout: 30 * time.Second, MaxHeaderBytes: 16 << 10,
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	logger.Info("metrics", "url", fmt.Sprintf("http://%s/metrics", listener.Addr()))
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(netutil.LimitListener(listener, maxMetricsClients)) }) // it returns once it is closed
	return func() {
		_ = server.Close()
		serving.Wait()
	}
}
