#include <stdio.h>
#include <warpasync/nn.h>

int main(void) {
  float input[] = {1, 1, 1, 1}, odds[4];
  wa_pass *pass = wa_pass_create(0);
  wa_nn_download(pass, odds,
                 wa_nn_softmax(pass, wa_nn_upload(pass, WA_F32, WA_DIMS(4), input), -1));
  if (wa_run(wa_pass_finish(pass), NULL) < 0)
    return fprintf(stderr, "%s\n", wa_last_error()), 1;
  printf("%g\n", odds[3]);
}
