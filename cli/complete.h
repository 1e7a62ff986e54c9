/* memfloor --complete PROGRAM WORD...: what the scripts in packaging/completion ask. */
#pragma once

/* Takes a command line up to the word being typed, which may be empty. Prints the words that could stand
 * there, one a line, or one of ":files", ":pids" and ":commands" for the shell to fill in. Gives the exit
 * status. */
int complete(int count, char **words);
