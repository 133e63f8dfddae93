/* config_file.h: the configuration file, whose keys are the flags. */
#ifndef DAEMON_CONFIG_FILE_H
#define DAEMON_CONFIG_FILE_H

#include "daemon/options.h"

/* Checks every line of options->config, and takes the values that the command line left out. */
rec_status config_file_apply_blocking(struct options *options, rec_error *err);

#endif
