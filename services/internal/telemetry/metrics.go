package telemetry

import "go.opentelemetry.io/otel/attribute"

// The labels of metrics. No label has more values when there are more releases, charts or sources.
const (
	Repository  attribute.Key = "repository"
	Cluster     attribute.Key = "cluster"
	Destination attribute.Key = "destination"
	Queue       attribute.Key = "queue"
	Method      attribute.Key = "method"
	Code        attribute.Key = "code"
	Cause       attribute.Key = "cause"
	Result      attribute.Key = "result"
	State       attribute.Key = "state"
)

// The names of metrics must not change, because Pawl's alert rules, its Grafana dashboard and users' own queries
// depend on them.

// The metrics that every service has.
var (
	serviceInfo  = Gauge{"pawl_service_info", "1 for each service in the process, with its version."}
	BusConnected = Gauge{"pawl_bus_connected", "1 while the process is connected to NATS."}
	DiskFull     = Gauge{"pawl_disk_full", "1 while the disk of the data directory takes no writes."}
	JobsWaiting  = Gauge{"pawl_jobs_waiting", "Jobs that no replica has taken yet."}
	JobTime      = Timer{"pawl_job_duration", "How long jobs took."}
	CallTime     = Timer{"pawl_api_call_duration", "How long gRPC calls took."}
)

// The scanner's metrics.
var (
	Webhooks             = Counter{"pawl_webhooks", "Incoming webhooks, by the status that they were answered with."}
	Builds               = Counter{"pawl_builds", "Builds of a folder that were not in the cache."}
	SourceScans          = Counter{"pawl_source_scans", "Scans of chart repositories and registries."}
	Sources              = Gauge{"pawl_sources", "The sources that are in use, by whether their last scan worked."}
	RepositoryUnreadable = Gauge{"pawl_repository_unreadable", "1 if the last read of a repository failed."}
	ClusterStale         = Gauge{"pawl_cluster_in_doubt", "1 if an observed cluster is silent or cannot be read."}
	Interval             = Gauge{"pawl_interval_seconds", "The time between scheduled scans."}
	Parked               = Gauge{"pawl_parked_work", "Work of any service that is parked because it keeps failing."}
)

// The policy-engine's metrics.
var (
	DecideTime    = Timer{"pawl_judge_duration", "How long one pass over a repository's pins took."}
	PreflightTime = Timer{"pawl_preflight_duration", "How long preflights took that were not in the cache."}
	Pins          = Gauge{"pawl_pins", "Pins by their state in the last round."}
	LastRound     = Gauge{"pawl_last_round_timestamp_seconds", "When a repository's last round was decided."}
	Suspensions   = Gauge{"pawl_suspensions", "Suspensions in force."}
)

// git-committer's metrics.
var (
	Writes        = Counter{"pawl_writes", "Attempts to write a round's change."}
	Commits       = Counter{"pawl_commits", "Commits and direct updates made."}
	WriteFailures = Gauge{"pawl_write_failures", "Attempts in a row that failed to write the change that is due."}
	ForgeFailures = Gauge{"pawl_forge_failures", "Attempts in a row that failed to reconcile the pull requests."}
)

// The notifier's metrics.
var (
	Notifications        = Counter{"pawl_notifications", "Attempts to send a message."}
	NotificationsWaiting = Gauge{"pawl_notifications_waiting", "Events that are yet to be sent to a destination."}
	DeliveryFailures     = Gauge{"pawl_notification_failures", "Attempts in a row that failed to reach a destination."}
)
