package telemetry

import "go.opentelemetry.io/otel/attribute"

// The labels of metrics. None grows with the number of releases, charts or sources.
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

// Every service's metrics. Names are a promise: the alert rules, the Grafana dashboard and users' own rest on them.
var (
	serviceInfo  = Gauge{"pawl_service_info", "1 for each service in the process, with its version."}
	BusConnected = Gauge{"pawl_bus_connected", "1 while the process is connected to NATS."}
	DiskFull     = Gauge{"pawl_disk_full", "1 while the disk of the data directory takes no writes."}
	JobsWaiting  = Gauge{"pawl_jobs_waiting", "Jobs that no replica has taken yet."}
	JobTime      = Timer{"pawl_job_duration", "How long jobs took."}
	CallTime     = Timer{"pawl_api_call_duration", "How long gRPC calls took."}
)

// The scanner's.
var (
	Webhooks             = Counter{"pawl_webhooks", "Incoming webhooks, by the status that they were answered with."}
	Builds               = Counter{"pawl_builds", "Builds of a folder that were not remembered."}
	SourceScans          = Counter{"pawl_source_scans", "Scans of chart repositories and registries."}
	Sources              = Gauge{"pawl_sources", "The sources that are in use, by whether their last scan worked."}
	RepositoryUnreadable = Gauge{"pawl_repository_unreadable", "1 if the last read of a repository failed."}
	ClusterInDoubt       = Gauge{"pawl_cluster_in_doubt", "1 if an observed cluster is silent or cannot be read."}
	Interval             = Gauge{"pawl_interval_seconds", "The time between scheduled scans."}
	Parked               = Gauge{"pawl_parked_work", "Work of any service that has been given up on for now."}
)

// The policy-engine's.
var (
	JudgeTime     = Timer{"pawl_judge_duration", "How long one pass over a repository's pins took."}
	PreflightTime = Timer{"pawl_preflight_duration", "How long preflights took that were not remembered."}
	Pins          = Gauge{"pawl_pins", "Pins by their state in the last round."}
	LastRound     = Gauge{"pawl_last_round_timestamp_seconds", "When a repository was last judged."}
	Suspensions   = Gauge{"pawl_suspensions", "Suspensions in force."}
)

// git-committer's.
var (
	Writes        = Counter{"pawl_writes", "Attempts to write a round's change."}
	Commits       = Counter{"pawl_commits", "Commits and direct updates made."}
	WriteFailures = Gauge{"pawl_write_failures", "Attempts in a row that failed to write the change that is due."}
	ForgeFailures = Gauge{"pawl_forge_failures", "Attempts in a row that failed to see to the pull requests."}
)

// The notifier's.
var (
	Notifications        = Counter{"pawl_notifications", "Attempts to send a message."}
	NotificationsWaiting = Gauge{"pawl_notifications_waiting", "Events that a destination has yet to hear of."}
	DeliveryFailures     = Gauge{"pawl_notification_failures", "Attempts in a row that failed to reach a destination."}
)
