/* allowance.h: bounds the memory for decoding, since a hostile record takes 100 times its size. */
#ifndef CLI_ALLOWANCE_H
#define CLI_ALLOWANCE_H

#include "record_decode.h"

/* For the main thread only. */
extern const rec_budget allowance;

#endif
