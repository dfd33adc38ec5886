// Package dataloss says which Kubernetes objects hold data that is lost when they are deleted.
package dataloss

import "slices"

// deletionConsequences has the built-in kinds whose deletion loses data, each with the end of a sentence about it.
var deletionConsequences = map[string]string{
	"PersistentVolumeClaim":    "and its volume may go with it",
	"StatefulSet":              "and its pods' volumes would be left behind or deleted",
	"CustomResourceDefinition": "and with it every object of that kind",
	"Namespace":                "and with it all that is in it",
}

// databaseKinds has, by API group, the kinds of object for which an operator keeps a database.
var databaseKinds = map[string][]string{
	"acid.zalan.do":                     {"postgresql"},
	"cassandra.datastax.com":            {"CassandraDatacenter"},
	"clickhouse.altinity.com":           {"ClickHouseInstallation"},
	"crdb.cockroachlabs.com":            {"CrdbCluster"},
	"elasticsearch.k8s.elastic.co":      {"Elasticsearch"},
	"k8s.mariadb.com":                   {"MariaDB", "Database"},
	"k8ssandra.io":                      {"K8ssandraCluster"},
	"kafka.strimzi.io":                  {"Kafka", "KafkaNodePool", "KafkaTopic"},
	"minio.min.io":                      {"Tenant"},
	"moco.cybozu.com":                   {"MySQLCluster"},
	"mongodbcommunity.mongodb.com":      {"MongoDBCommunity"},
	"mysql.oracle.com":                  {"InnoDBCluster"},
	"opensearch.opster.io":              {"OpenSearchCluster"},
	"pgv2.percona.com":                  {"PerconaPGCluster"},
	"pingcap.com":                       {"TidbCluster"},
	"postgres-operator.crunchydata.com": {"PostgresCluster"},
	"postgresql.cnpg.io":                {"Cluster"},
	"psmdb.percona.com":                 {"PerconaServerMongoDB"},
	"pxc.percona.com":                   {"PerconaXtraDBCluster"},
	"rabbitmq.com":                      {"RabbitmqCluster"},
	"scylla.scylladb.com":               {"ScyllaCluster"},
	"stackgres.io":                      {"SGCluster"},
}

// Object is as much of an object as says whether it holds data.
type Object struct {
	// Group is "" for all of Kubernetes' own kinds.
	Group, Kind string
	// HasClaimTemplates is true if the object has spec.volumeClaimTemplates.
	HasClaimTemplates bool
	// AsksForStorage is true if spec.storage has a size or a volumeClaimTemplate, as operators' databases do.
	AsksForStorage bool
}

// IsOperatorsStore reports whether a custom object is of a known database kind, or asks for storage as those do.
func (o Object) IsOperatorsStore() bool {
	return o.Group != "" && (o.AsksForStorage || slices.Contains(databaseKinds[o.Group], o.Kind))
}

// Consequence returns the end of a sentence such as "Helm would delete the object, ...". It returns "" for an object
// whose deletion loses no data.
func Consequence(o Object) string {
	switch {
	case o.IsOperatorsStore():
		return "and the data that its operator keeps for it would be left behind or deleted"
	case o.Group != "", o.Kind == "StatefulSet" && !o.HasClaimTemplates:
		return ""
	}
	return deletionConsequences[o.Kind]
}
