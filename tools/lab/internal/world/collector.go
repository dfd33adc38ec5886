package world

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"

	metricsv1 "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// Collector receives traces and metrics over OTLP.
type Collector struct {
	// HTTP and GRPC are the URLs of the collector's two endpoints.
	HTTP, GRPC string

	mutex   sync.Mutex
	spans   []Span
	metrics []string
}

// Span is a span that the collector has received.
type Span struct {
	Trace, ID, Parent, Service, Name string
	// Text is the entire span as text, attributes included.
	Text string
}

// NewCollector starts an empty collector.
func NewCollector(t T) *Collector {
	c := &Collector{}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/traces", func(w http.ResponseWriter, r *http.Request) {
		request := new(tracev1.ExportTraceServiceRequest)
		if decodeOTLP(w, r, request) {
			c.addSpans(request)
		}
	})
	routes.HandleFunc("POST /v1/metrics", func(w http.ResponseWriter, r *http.Request) {
		request := new(metricsv1.ExportMetricsServiceRequest)
		if decodeOTLP(w, r, request) {
			c.addMetrics(request)
		}
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	server := grpc.NewServer()
	tracev1.RegisterTraceServiceServer(server, traceService{collector: c})
	metricsv1.RegisterMetricsServiceServer(server, metricsService{collector: c})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	c.HTTP = NewServer(t, routes).URL
	c.GRPC = "http://" + listener.Addr().String()
	return c
}

// decodeOTLP reads a request's body into a message. If it cannot, it answers 400 and returns false.
func decodeOTLP(w http.ResponseWriter, r *http.Request, into proto.Message) bool {
	body, err := io.ReadAll(r.Body)
	if err != nil || proto.Unmarshal(body, into) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return false
	}
	return true
}

type traceService struct {
	tracev1.UnimplementedTraceServiceServer
	collector *Collector
}

func (s traceService) Export(
	_ context.Context, request *tracev1.ExportTraceServiceRequest,
) (*tracev1.ExportTraceServiceResponse, error) {
	s.collector.addSpans(request)
	return &tracev1.ExportTraceServiceResponse{}, nil
}

type metricsService struct {
	metricsv1.UnimplementedMetricsServiceServer
	collector *Collector
}

func (s metricsService) Export(
	_ context.Context, request *metricsv1.ExportMetricsServiceRequest,
) (*metricsv1.ExportMetricsServiceResponse, error) {
	s.collector.addMetrics(request)
	return &metricsv1.ExportMetricsServiceResponse{}, nil
}

func (c *Collector) addSpans(request *tracev1.ExportTraceServiceRequest) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, resource := range request.GetResourceSpans() {
		var service string
		for _, attribute := range resource.GetResource().GetAttributes() {
			if attribute.GetKey() == "service.name" {
				service = attribute.GetValue().GetStringValue()
			}
		}
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				c.spans = append(c.spans, Span{
					Trace:   hex.EncodeToString(span.GetTraceId()),
					ID:      hex.EncodeToString(span.GetSpanId()),
					Parent:  hex.EncodeToString(span.GetParentSpanId()),
					Service: service,
					Name:    span.GetName(),
					Text:    span.String(),
				})
			}
		}
	}
}

func (c *Collector) addMetrics(request *metricsv1.ExportMetricsServiceRequest) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, resource := range request.GetResourceMetrics() {
		for _, scope := range resource.GetScopeMetrics() {
			for _, metric := range scope.GetMetrics() {
				c.metrics = append(c.metrics, metric.GetName())
			}
		}
	}
}

// Spans returns the spans received so far.
func (c *Collector) Spans() []Span {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Clone(c.spans)
}

// HasMetric reports whether a metric of that name has been received.
func (c *Collector) HasMetric(name string) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Contains(c.metrics, name)
}
