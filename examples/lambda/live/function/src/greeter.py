def handle(event, context):
    return "Hello"
