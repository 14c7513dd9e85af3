package tamp;

/** The worker can run none of tamp's merges. That is no fault of the data, and tampd charges no interval for it. */
final class NotSetUpException extends Exception {
  private static final long serialVersionUID = 1;

  NotSetUpException(String message) {
    super(message);
  }
}
