/* schema.h: short names for the generated messages. */
#ifndef LIB_GRAPH_SCHEMA_H
#define LIB_GRAPH_SCHEMA_H

#include "lib/graph/api_def.pb-c.h"
#include "lib/graph/graph.pb-c.h"
#include "lib/graph/trace_info.pb-c.h"

typedef Tensorflow__ApiDef ApiDef;
typedef Tensorflow__ApiDef__Arg ApiArg;
typedef Tensorflow__ApiDef__Attr ApiAttr;
typedef Tensorflow__OpDef OpDef;
typedef Tensorflow__OpDef__ArgDef ArgDef;
typedef Tensorflow__AttrValue AttrValue;
typedef Tensorflow__NodeDef NodeDef;

typedef Tensorflow__Contrib__Tensorboard__TraceInfo TraceInfo;
typedef Tensorflow__Contrib__Tensorboard__OpInfo OpInfo;
typedef Tensorflow__Contrib__Tensorboard__TensorInfo TensorInfo;
typedef Tensorflow__Contrib__Tensorboard__LineTrace LineTrace;
typedef Tensorflow__Contrib__Tensorboard__FileInfo FileInfo;
typedef Tensorflow__Contrib__Tensorboard__FileInfo__MultilineStatementsEntry MultilineEntry;

#endif
