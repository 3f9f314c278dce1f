// What a fragment of host code in the manual may assume.
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync/nn.h>
#include <warpasync/nn_data.h>
#include <warpasync/nn_lora.h>
#include <warpasync/nn_train.h>
#include <warpasync/tensor_map.h>

#define FRAGMENT int fragment(void)

extern wa_pass *pass;
int report(const char *message);
